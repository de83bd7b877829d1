# The agent as a Pod, which keeps one namespace of its own cluster as a repository says.
#
#   windlass apply examples/agent --var namespace=shop \
#     --var image=registry.example/windlass:0.1.0 --var repo=https://git.example/ops/shops.git

name: agent
namespace: windlass-agent

vars:
  image: registry.example/windlass:0.1.0
  # It may hold a token, so it is masked and kept in a Secret.
  repo: ${{ secret('https://git.example/ops/shops.git') }}
  ref: main
  path: .
  # The followed stack's namespace. It must exist.
  namespace: shop
  # This cluster's entry of `clusters`, if the followed stack has any.
  site: ""
  # The namespace whose Pods may read the page and /metrics.
  monitoring: monitoring

sources:
  - {path: manifests, expand: true}
