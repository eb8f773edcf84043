{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}
  labels: {{ include "forkpen.labels" . }}
spec:
  podSelector:
    matchLabels: {{ include "forkpen.labels" . }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- /* A rule with no `from` would admit everyone. */}}
    {{- with .Values.networkPolicy.clients }}
    - ports: [{ port: 7375 }]
      from: {{ toJson . }}
    {{- end }}
    - ports: [{ port: 7376 }]
      from:
        - podSelector:
            matchLabels: {{ include "forkpen.labels" . }}
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    - ports: [{ port: 7376 }]
      to:
        - podSelector:
            matchLabels: {{ include "forkpen.labels" . }}
    {{- range .Values.networkPolicy.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
