# One at a time, so that a pod that drains has another to give its sandboxes to.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
  labels: {{ include "forkpen.labels" . }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ include "forkpen.labels" . }}
