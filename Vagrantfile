# Three servers and a client, each under systemd. See website/production.md.
#
#   make build && ./muster keygen -out keys && vagrant up

SERVERS = {
  "server-1" => "192.168.56.11",
  "server-2" => "192.168.56.12",
  "server-3" => "192.168.56.13",
}
CLIENTS = {
  "client-1" => "192.168.56.21",
}
UPLOADS = "/home/vagrant/muster"

Vagrant.configure("2") do |config|
  config.vm.box = "bento/ubuntu-24.04"
  # A shared folder would show server.key to every machine and its containers.
  config.vm.synced_folder ".", "/vagrant", disabled: true

  SERVERS.merge(CLIENTS).each do |name, address|
    key = SERVERS.key?(name) ? "keys/server.key" : "keys/node.key"
    config.vm.define name do |machine|
      machine.vm.hostname = name
      machine.vm.network "private_network", ip: address
      machine.vm.provision "shell", privileged: false, inline: "mkdir -p -m 700 #{UPLOADS}"
      ["muster", "packaging/muster.service", key].each do |file|
        machine.vm.provision "file", source: File.expand_path(file, __dir__), destination: "#{UPLOADS}/#{File.basename(file)}"
      end
      machine.vm.provision "shell", path: "packaging/provision.sh", args: [UPLOADS, name, address, *SERVERS.values]
      machine.vm.provision "shell", inline: "rm -r #{UPLOADS}"
    end
  end
end
