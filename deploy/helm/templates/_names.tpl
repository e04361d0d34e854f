{{/* Short enough for the longest suffix to fit a DNS label. */}}
{{- define "deskhand.name" -}}
{{- $name := ternary .Release.Name (printf "%s-deskhand" .Release.Name) (contains "deskhand" .Release.Name) -}}
{{- if gt (len $name) 44 -}}
{{- $name = printf "%s-%s" (trunc 37 $name | trimSuffix "-") (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- $name | replace "." "-" -}}
{{- end }}

{{- define "deskhand.release" -}}
app.kubernetes.io/name: deskhand
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "deskhand.labels" -}}
{{ include "deskhand.release" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* These two take `root` and `name`, which is a service's or a job's. */}}
{{- define "deskhand.selector" -}}
{{ include "deskhand.release" .root }}
app.kubernetes.io/component: {{ .name }}
{{- end }}

{{- define "deskhand.metadata" -}}
name: {{ include "deskhand.name" .root }}-{{ .name }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "deskhand.labels" .root | nindent 2 }}
  app.kubernetes.io/component: {{ .name }}
{{- end }}

{{/*
Each service's values, with what it serves: `paths` to the ingress, gRPC to its `callers`, and its Kafka group.
*/}}
{{- define "deskhand.services" -}}
{{- $roles := dict
  "ingest" (dict "paths" (list "/webhooks/graph") "consumes" true)
  "orchestrator" (dict "callers" (list "tool-gateway" "console") "consumes" true)
  "tool-gateway" (dict "paths" (list "/mcp") "callers" (list "orchestrator" "console") "consumes" true)
  "scheduler" (dict)
  "knowledge" (dict "callers" (list "tool-gateway" "console"))
  "console" (dict "paths" (list "/console" "/api/v1" "/consent/callback"))
-}}
{{- $services := dict -}}
{{- range $name, $role := $roles -}}
{{- $own := get $.Values.services $name | default dict | deepCopy -}}
{{- $_ := set $services $name (mergeOverwrite (deepCopy $.Values.defaults) $own $role (dict "args" (list "serve" $name))) -}}
{{- end -}}
{{- toYaml $services -}}
{{- end }}

{{- define "deskhand.publicUrl" -}}
{{- .Values.publicUrl | default (and .Values.ingress.host (printf "https://%s" .Values.ingress.host)) -}}
{{- end }}

{{/* Takes `root` and `entry`, one of .Values.secrets. */}}
{{- define "deskhand.secretName" -}}
{{- (get .root.Values.secrets .entry).name | default .root.Values.existingSecret | quote -}}
{{- end }}
