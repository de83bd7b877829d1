# The machines that run Pods. Raise `replicas`, and `windlass plan` shows that one change.
apiVersion: gkeonprem.googleapis.com/v1
kind: VmwareNodePool
metadata:
  name: workers
  parent: vm-site
spec:
  config:
    replicas: ${{ vars.workers }}
    cpus: 4
    memoryMb: 8192
    imageType: ubuntu_cgv2
    enableLoadBalancer: true
