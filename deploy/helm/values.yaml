# docs/operations.md explains an installation. What is marked "required" has no default.

image:
  repository: ""  # Required: where you pushed the image that the Dockerfile builds.
  tag: ""         # The chart's appVersion by default.
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required: a Secret of yours, in the release's namespace. The chart makes no secret value.
existingSecret: ""
# Where each value is. An entry's `name` points it at another Secret.
secrets:
  databaseUrl: {key: DESKHAND_DATABASE_URL}
  secretKeys: {key: DESKHAND_SECRET_KEYS}
  modelApiKey: {key: MODEL_API_KEY}              # May be absent if model.url is set.
  kafkaUsername: {key: DESKHAND_KAFKA_USERNAME}  # For SASL.
  kafkaPassword: {key: DESKHAND_KAFKA_PASSWORD}
  qdrantApiKey: {key: DESKHAND_QDRANT_API_KEY}   # May be absent.
  # Every key of this Secret can be a ${VARIABLE} in `tenants`.
  tenantVariables: {}

# Each tenant's configuration, by its name: a map, or a file with --set-file tenants.NAME=FILE.
tenants: {}
# Where one differs from an object that the console has changed: refuse, keep or overwrite.
consoleEdits: refuse

model:
  name: ""  # Required: openai:NAME, azure:DEPLOYMENT or anthropic:NAME.
  url: ""   # For azure:, the resource's endpoint. Otherwise a local server or a proxy.

database:
  connections: 4  # At most, for each pod.
  ca: {}          # {name, key} of a Secret with the authority for sslmode=verify-full.

kafka:
  bootstrap: ""        # Required: HOST:PORT, or several with commas.
  security: PLAINTEXT  # Or SSL, SASL_PLAINTEXT, SASL_SSL.
  saslMechanism: PLAIN # Or SCRAM-SHA-256, SCRAM-SHA-512.
  ca: {}               # {name, key} of a Secret with a private authority.
  prefix: deskhand.
  partitions: 6

qdrant:
  url: ""  # Required, with its port.
  prefix: deskhand

# The tenant whose registrations may say `workload_identity: true`.
workloadIdentity:
  tenant: ""
  audience: api://AzureADTokenExchange

# Where Microsoft and people reach Deskhand; https://INGRESS-HOST by default. Without either, ingest polls.
publicUrl: ""

ingress:
  host: ""  # Makes an Ingress for the webhook, the console with its API, and MCP.
  className: ""
  tlsSecret: ""
  annotations: {}

# A Secret with tls.crt, tls.key and ca.crt turns on mutual TLS for gRPC.
grpc:
  tlsSecret: ""

telemetry:
  endpoint: ""  # An OTLP/HTTP receiver, such as http://collector:4318.

networkPolicy:
  enabled: true
  # Peers that may reach the ingress's three services. Empty lets in any.
  ingressFrom: []
  # Peers outside the release that may call the gateway over gRPC.
  gatewayClients: []
  # Egress rules. With any, pods reach only these, DNS and each other.
  egress: []

# A stopping pod reports that it is not ready, serves for lingerSeconds more, and then finishes its work.
lingerSeconds: 5
drainSeconds: 20

# For every container, the jobs included. Any setting of docs/configuration.md can go in `env`.
env: {}
envFrom: []
volumes: []
volumeMounts: []

serviceAccount:
  annotations: {}

# For every service. Each entry of `services` can override any of it.
defaults:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  maxUnavailable: 1  # The disruption budget.
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 6
    cpu: 600m  # The target for each pod. A process can use about one core.
    lag: 200   # Unfinished events for each pod. It applies where KEDA is installed.
  env: {}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

services:
  ingest: {}
  orchestrator: {}
  tool-gateway:
    resources:
      requests: {cpu: 250m, memory: 384Mi}
      limits: {memory: 2Gi}  # Attachments are parsed in child processes.
  scheduler: {}
  knowledge:
    resources:
      requests: {cpu: 250m, memory: 512Mi}
      limits: {memory: 2Gi}
  console: {}

# Stand-ins for Microsoft 365 and the model. See values-sandbox.yaml.
sandbox:
  enabled: false
