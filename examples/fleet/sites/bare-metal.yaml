# A depot: read once for each entry of `clusters` that matches depot-*.
apiVersion: gkeonprem.googleapis.com/v1
kind: BareMetalCluster
metadata:
  name: ${{ cluster.name }}
spec:
  description: The depot in ${{ cluster.vars.town }}
  adminClusterMembership: ${{ ref("BareMetalAdminCluster/depots-admin").fleet.membership }}
  bareMetalVersion: ${{ vars.version }}
  controlPlane:
    controlPlaneNodePoolConfig:
      nodePoolConfig:
        operatingSystem: LINUX
        nodeConfigs:
          - nodeIp: ${{ cluster.vars.net }}.11
  networkConfig:
    islandModeCidr:
      podAddressCidrBlocks: [172.26.0.0/16]
      serviceAddressCidrBlocks: [172.27.0.0/20]
  loadBalancer:
    vipConfig:
      controlPlaneVip: ${{ cluster.vars.net }}.10
      ingressVip: ${{ cluster.vars.net }}.100
    portConfig: {controlPlaneLoadBalancerPort: 443}
    metalLbConfig:
      addressPools:
        - pool: services
          addresses:
            - ${{ cluster.vars.net }}.100-${{ cluster.vars.net }}.119
  storage:
    lvpNodeMountsConfig: {path: /srv/disks, storageClass: local-disks}
    lvpShareConfig:
      lvpConfig: {path: /srv/shared, storageClass: local-shared}
  securityConfig:
    authorization:
      adminUsers:
        - username: platform@example.com
---
apiVersion: gkeonprem.googleapis.com/v1
kind: BareMetalNodePool
metadata:
  name: workers
  parent: ${{ cluster.name }}
spec:
  nodePoolConfig:
    operatingSystem: LINUX
    nodeConfigs:
      - nodeIp: ${{ cluster.vars.net }}.21
      - nodeIp: ${{ cluster.vars.net }}.22
