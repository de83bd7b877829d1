apiVersion: gkeonprem.googleapis.com/v1
kind: BareMetalNodePool
metadata:
  name: workers
  parent: bm-site
spec:
  nodePoolConfig:
    operatingSystem: LINUX
    nodeConfigs: "${{ vars.machines.map(address, {'nodeIp': address}) }}"
    labels:
      example.com/floor: assembly
