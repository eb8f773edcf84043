{{- if not .Values.keySecret }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace (include "forkpen.keySecret" .) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "forkpen.keySecret" . }}
  labels: {{ include "forkpen.labels" . }}
  annotations: { helm.sh/resource-policy: keep }
immutable: true
data:
  key: {{ dig "data" "key" (randBytes 32) $existing | quote }}
{{- end }}
