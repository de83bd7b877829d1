apiVersion: gkeonprem.googleapis.com/v1
kind: VmwareAdminCluster
metadata: {name: admin}
enroll: {membership: projects/acme/locations/global/memberships/admin}
---
apiVersion: gkeonprem.googleapis.com/v1
kind: VmwareCluster
metadata: {name: site}
spec:
  description: edition ${{ vars.edition }}
  adminClusterMembership: projects/acme/locations/global/memberships/admin
  onPremVersion: 1.32.100-gke.106
  annotations: {example.com/key: "${{ secret(env.API_KEY) }}"}
  networkConfig:
    podAddressCidrBlocks: ["${{ vars.pods }}"]
    serviceAddressCidrBlocks: [172.23.0.0/20]
    dhcpIpConfig: {enabled: true}
  loadBalancer:
    vipConfig: {controlPlaneVip: 10.40.1.10, ingressVip: 10.40.1.100}
    metalLbConfig:
      addressPools:
        - {pool: services, addresses: [10.40.1.100-10.40.1.119]}
---
apiVersion: gkeonprem.googleapis.com/v1
kind: VmwareNodePool
metadata: {name: workers, parent: site}
spec:
  displayName: edition ${{ vars.edition }}
  config: {replicas: 3, imageType: ubuntu_cgv2, enableLoadBalancer: true}
---
apiVersion: gkeonprem.googleapis.com/v1
kind: VmwareNodePool
metadata: {name: "only-${{ vars.edition }}", parent: site}
spec:
  displayName: edition ${{ vars.edition }}
  config: {replicas: 1, imageType: ubuntu_cgv2}
