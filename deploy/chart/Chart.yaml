apiVersion: v2
name: forkpen
description: Sandboxes for AI agents, many to a pod, behind one Service
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
