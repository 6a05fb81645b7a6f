apiVersion: v1
kind: ConfigMap
metadata: {name: from-file, namespace: default}
data: {greeting: from a file}
