# Loads every task of the module `kubernetes` under ARGV[0] as Bolt does, and prints what is wrong as JSON.
require 'json'
require 'puppet'
require 'puppet_pal'
require 'tmpdir'

faults = []
loaded = 0
Dir.mktmpdir do |scratch|
  Puppet.initialize_settings(%w[confdir codedir vardir logdir rundir].flat_map { |name| ["--#{name}", scratch] })
  Puppet[:tasks] = true
  Puppet::Pal.in_tmp_environment('check', modulepath: [ARGV[0]], facts: {}) do |pal|
    pal.with_script_compiler do |compiler|
      Puppet.lookup(:current_environment).module('kubernetes').tasks.each do |task|
        task.validate
        next if task.metadata['private']

        signature = compiler.task_signature(task.name)
        loaded += 1
        signature.task.parameters.each do |name, type|
          # An unknown type parses without complaint, as a reference.
          faults << "#{task.name} #{name}: #{type}" if type.to_s.include?('TypeReference')
        end
        next unless task.name.include?('swagger_k8s_')

        old_style = signature.task.parameters.keys.grep_v(/\A(insecure_skip_tls_verify|patch_type)\z/).to_h { |name| [name, 'text'] }
        signature.runnable_with?(old_style) { |mismatch| faults << mismatch }
        signature.runnable_with?({}) { |mismatch| faults << mismatch }
      end
      hashes = { 'metadata' => { 'name' => 'a' }, 'value' => 1, 'globaldefault' => false }
      priority = compiler.task_signature('kubernetes::swagger_k8s_create_scheduling_v1_priority_class')
      priority.runnable_with?(hashes) { |mismatch| faults << mismatch }
    end
  end
end
puts({ loaded: loaded, faults: faults }.to_json)
