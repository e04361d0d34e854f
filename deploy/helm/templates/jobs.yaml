{{- /* The migration runs before any pod changes. Configuration follows, since it may need the new version. */}}
{{- $after := "post-install,post-upgrade" }}
{{- $jobs := dict "migrate" (dict "args" (list "migrate") "early" true "hook" "pre-install,pre-upgrade" "weight" 0) }}
{{- $files := dict }}
{{- range $tenant, $config := .Values.tenants }}
{{- if $config }}
{{- if kindIs "map" $config }}{{ $config = merge (deepCopy $config) (dict "tenant" $tenant) | toYaml }}{{ end }}
{{- $_ := set $files (printf "%s.yaml" $tenant) (b64enc $config) }}
{{- $args := list "apply" (printf "/etc/deskhand/tenants/%s.yaml" $tenant) }}
{{- if ne $.Values.consoleEdits "refuse" }}{{ $args = concat $args (list "--console-edits" $.Values.consoleEdits) }}{{ end }}
{{- $label := regexMatch "^[a-z0-9]([a-z0-9-]{0,10}[a-z0-9])?$" $tenant | ternary $tenant (sha256sum $tenant | trunc 12) }}
{{- $_ := set $jobs (printf "apply-%s" $label) (dict "args" $args "tenants" true "hook" (printf "%s,post-rollback" $after) "weight" 0) }}
{{- end }}
{{- end }}
{{- if and .Values.sandbox.enabled .Values.tenants.larkspur }}
{{- $args := list "sandbox" "stock" (printf "http://%s-console:8080" (include "deskhand.name" .)) }}
{{- $_ := set $jobs "stock" (dict "args" $args "hook" $after "weight" 1) }}
{{- end }}
{{- with $files }}
apiVersion: v1
kind: Secret
metadata: {{- include "deskhand.metadata" (dict "root" $ "name" "tenants") | nindent 2 }}
data: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $name, $job := $jobs }}
{{- $this := dict "root" $ "name" $name "it" (mergeOverwrite (deepCopy $.Values.defaults) $job (dict "job" true)) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "deskhand.metadata" $this | nindent 2 }}
  annotations:
    helm.sh/hook: {{ $job.hook }}
    helm.sh/hook-weight: {{ quote $job.weight }}
    # It stays until the next one, so that its log can be read.
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 3
  ttlSecondsAfterFinished: 86400
  template: {{- include "deskhand.pod" $this | nindent 4 }}
{{- end }}
