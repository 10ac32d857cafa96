version: 2
project_name: muster

before:
  hooks: [sh -c "sh packaging/notices.sh >THIRD-PARTY.txt"]

builds:
  - env: [CGO_ENABLED=0]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/muster-cluster/muster/structs.Version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

# With no tag yet this is 0.1.0. Terraform would take 0.0.0 for no version at all.
snapshot:
  version_template: "{{ incminor .Version }}-dev.{{ .ShortCommit }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - { goos: windows, formats: [zip] }
    files: [LICENSE, THIRD-PARTY.txt, README.md, packaging/muster.service, packaging/provision.sh]

nfpms:
  - formats: [deb]
    description: Turns Linux machines into a cluster for services, batch jobs and game servers
    homepage: https://github.com/muster-cluster/muster
    maintainer: The muster authors
    license: Apache-2.0
    section: admin
    suggests: [runc]
    contents:
      - { src: packaging/muster.service, dst: /usr/lib/systemd/system/muster.service }
      - { src: packaging/deb/agent.env, dst: /etc/muster/agent.env, type: config }
      - { src: command/shells/muster.bash, dst: /usr/share/bash-completion/completions/muster }
      - { src: command/shells/muster.fish, dst: /usr/share/fish/vendor_completions.d/muster.fish }
      - { src: command/shells/muster.zsh, dst: /usr/share/zsh/vendor-completions/_muster }
      - { src: packaging/monitoring/alerts.yml, dst: /usr/share/muster/alerts.yml }
      - { src: packaging/monitoring/dashboard.json, dst: /usr/share/muster/dashboard.json }
      - { src: LICENSE, dst: /usr/share/doc/muster/copyright }
      - { src: THIRD-PARTY.txt, dst: /usr/share/doc/muster/THIRD-PARTY.txt }
    scripts:
      postinstall: packaging/deb/postinst
      preremove: packaging/deb/prerm
      postremove: packaging/deb/postrm

release:
  github: { owner: muster-cluster, name: muster }
  draft: true
