{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.tlsSecret) -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
  labels: {{ include "forkpen.labels" . }}
spec:
  serviceName: {{ .Release.Name }}
  replicas: {{ .Values.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{ include "forkpen.labels" . }}
  template:
    metadata:
      labels: {{ include "forkpen.labels" . }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- if eq .Values.privilege "userNamespace" }}
      hostUsers: false
      {{- end }}
      {{- with .Values.runtimeClassName }}
      runtimeClassName: {{ . }}
      {{- end }}
      securityContext: { fsGroup: 1000 }
      terminationGracePeriodSeconds: {{ add .Values.graceSeconds .Values.drainSeconds }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ include "forkpen.labels" . }}
      containers:
        - name: forkpen
          image: {{ required "set image to where you pushed build/forkpen-image.tar" .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - forkpen
            - serve
            - --listen=0.0.0.0:7375
            - --host={{ include "forkpen.hosts" . }}
            - --grace={{ .Values.graceSeconds }}s
            - --cluster={{ required "set s3.url to s3://BUCKET/PREFIX" .Values.s3.url }}
            - --cluster-key=/run/forkpen/cluster/key
            - --member-listen=$(POD_IP):7376
            {{- if .Values.tlsSecret }}
            - --tls-cert=/run/forkpen/tls/tls.crt
            - --tls-key=/run/forkpen/tls/tls.key
            {{- end }}
          env:
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            - { name: AWS_REGION, value: {{ .Values.s3.region | quote }} }
            - { name: AWS_ENDPOINT_URL, value: {{ .Values.s3.endpoint | quote }} }
          envFrom:
            - secretRef: { name: {{ required "set s3.secret to a Secret with the bucket's keys" .Values.s3.secret | quote }} }
          ports:
            - { name: api, containerPort: 7375 }
            - { name: members, containerPort: 7376 }
          startupProbe:
            httpGet: { path: /healthz, port: api, scheme: {{ $scheme }} }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: { path: /healthz, port: api, scheme: {{ $scheme }} }
            periodSeconds: 5
            timeoutSeconds: 5
          # Slow to give up: a restart ends every process in every sandbox.
          livenessProbe:
            httpGet: { path: /healthz, port: api, scheme: {{ $scheme }} }
            timeoutSeconds: 10
            failureThreshold: 12
          # The Service needs a moment to stop sending calls here.
          lifecycle:
            preStop: { sleep: { seconds: 3 } }
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson .Values.resources }}
          securityContext:
            {{- include "forkpen.securityContext" . | nindent 12 }}
          volumeMounts:
            - { name: state, mountPath: /var/lib/forkpen }
            - { name: key, mountPath: /run/forkpen/cluster, readOnly: true }
            {{- if .Values.tlsSecret }}
            - { name: tls, mountPath: /run/forkpen/tls, readOnly: true }
            {{- end }}
      volumes:
        - { name: state, emptyDir: { sizeLimit: {{ .Values.disk }} } }
        - { name: key, secret: { secretName: {{ include "forkpen.keySecret" . }}, defaultMode: 0440 } }
        {{- with .Values.tlsSecret }}
        - { name: tls, secret: { secretName: {{ . }}, defaultMode: 0440 } }
        {{- end }}
