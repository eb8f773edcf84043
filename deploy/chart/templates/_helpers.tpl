{{- define "forkpen.labels" -}}
{ app.kubernetes.io/name: forkpen, app.kubernetes.io/instance: {{ .Release.Name | quote }} }
{{- end }}

{{- define "forkpen.keySecret" -}}
{{ .Values.keySecret | default (printf "%s-key" .Release.Name) }}
{{- end }}

{{- define "forkpen.hosts" -}}
{{- $long := printf "%s.%s" .Release.Name .Release.Namespace -}}
{{ concat (list .Release.Name $long (print $long ".svc") (print $long ".svc.cluster.local")) .Values.hosts | join "," }}
{{- end }}

{{- define "forkpen.securityContext" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
seccompProfile: {{ toJson .Values.seccompProfile }}
appArmorProfile: {{ toJson .Values.appArmorProfile }}
{{- if eq .Values.privilege "dropRoot" }}
# forkpen-pod mounts /proc, and then becomes user 1000 with no capability.
runAsUser: 0
capabilities: { drop: [ALL], add: [SYS_ADMIN, SETUID, SETGID] }
{{- else if eq .Values.privilege "userNamespace" }}
runAsUser: 1000
runAsNonRoot: true
procMount: Unmasked
capabilities: { drop: [ALL] }
{{- else }}
{{- fail "privilege is dropRoot or userNamespace" }}
{{- end }}
{{- end }}
