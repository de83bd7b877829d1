apiVersion: gkeonprem.googleapis.com/v1
kind: BareMetalAdminCluster
metadata:
  name: bm-admin
spec:
  description: Manages the clusters of the plant
  bareMetalVersion: ${{ vars.version }}
  controlPlane:
    controlPlaneNodePoolConfig:
      nodePoolConfig:
        operatingSystem: LINUX
        nodeConfigs:
          - nodeIp: 10.50.0.11
  networkConfig:
    islandModeCidr:
      podAddressCidrBlocks: [172.24.0.0/16]
      serviceAddressCidrBlocks: [172.25.0.0/20]
  loadBalancer:
    vipConfig: {controlPlaneVip: 10.50.0.10}
    portConfig: {controlPlaneLoadBalancerPort: 443}
  storage:
    lvpNodeMountsConfig: {path: /srv/disks, storageClass: local-disks}
    lvpShareConfig:
      lvpConfig: {path: /srv/shared, storageClass: local-shared}
