# docs/cluster.md explains these.

# From `./dev package`, pushed to a registry of yours.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

s3:
  url: "" # s3://BUCKET/PREFIX
  endpoint: "" # for a server other than AWS's
  region: us-east-1
  secret: "" # has AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY

# A Secret whose `key` is 32 random bytes or more. Without one, the chart makes it and keeps it:
# nothing in the bucket can be read with another.
keySecret: ""

# Names that clients call it by, besides the Service's and addresses.
hosts: []
# A kubernetes.io/tls Secret, to speak HTTPS.
tlsSecret: ""

# How a pod gets the whole /proc that sandboxes need: `dropRoot` or `userNamespace`.
privilege: dropRoot
# Either may be a Localhost profile of yours. RuntimeDefault forbids what sandboxes are made of.
seccompProfile: { type: Unconfined }
appArmorProfile: { type: Unconfined }
runtimeClassName: ""

resources:
  requests: { cpu: 500m, memory: 4Gi }
  limits: { cpu: "4", memory: 4Gi }
disk: 20Gi

# For calls under way, and then for saving every sandbox.
graceSeconds: 20
drainSeconds: 300

networkPolicy:
  enabled: true
  # Who may call the API.
  clients:
    - podSelector: {}
  # Where pods may connect, besides DNS and each other. It must include S3.
  egress:
    - ports: [{ port: 80 }, { port: 443 }]
      to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]

nodeSelector: {}
tolerations: []
