apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{ include "forkpen.labels" . }}
spec:
  selector: {{ include "forkpen.labels" . }}
  ports:
    - { name: api, port: 7375, targetPort: api }
