# The only template of the lab's chart: a web server that says its chart's version and a value.
apiVersion: apps/v1
kind: Deployment
metadata: {name: hello}
spec:
  selector: {matchLabels: {app: hello}}
  template:
    metadata: {labels: {app: hello}}
    spec:
      terminationGracePeriodSeconds: 1
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      containers:
      - name: hello
        image: {{ .Values.image }}
        args: [-c, 'echo {{ .Chart.Version }} {{ .Values.greeting }} >/dev/shm/index.html; exec httpd -f -h /dev/shm']
---
apiVersion: v1
kind: Service
metadata: {name: hello}
spec: {selector: {app: hello}, ports: [{port: 80}]}
