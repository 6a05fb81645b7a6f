# The only template of a chart that stands in for Cilium's: a bridge on each node, and routes to the others'.
# A node's subnets are named by the last number of its address.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: lab-network}
spec:
  selector: {matchLabels: {app: lab-network}}
  template:
    metadata:
      labels: {app: lab-network, release: "{{ .Chart.Version }}", first: "{{ .Values.upgradeCompatibility }}"}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}]
      containers:
      - name: network
        image: {{ .Values.image }}
        securityContext: {capabilities: {add: [NET_ADMIN]}}
        env: [{name: ADDRESS, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]
        volumeMounts: [{name: cni, mountPath: /cni}]
        args:
        - -ec
        - |
          own=${ADDRESS##*.} ranges='[{"subnet": "10.244.'${ADDRESS##*.}'.0/24"}]'
          for peer in 11 21; do
            [ $peer != $own ] || continue
            busybox ip route replace 10.244.$peer.0/24 via ${ADDRESS%.*}.$peer
            {{- if .Values.ipv6.enabled }}
            busybox ip -6 route replace fd44:0:0:$peer::/64 via fd77::$peer
            ranges=$ranges', [{"subnet": "fd44:0:0:'$own'::/64"}]'
            {{- end }}
          done
          echo '{"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "bridge", "isDefaultGateway": true,
            "hairpinMode": true, "ipam": {"type": "host-local", "ranges": ['"$ranges"']}}]}' >/cni/05-lab.conflist
          exec sleep 1000000
