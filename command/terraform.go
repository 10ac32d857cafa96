package command

import (
	"fmt"
	"os"
	"strings"

	"github.com/muster-cluster/muster/command/terraform"
)

var _ = declare(sectionCluster,
	command{name: "terraform install", summary: "Put the provider and the provisioner where OpenTofu and Terraform find them", run: installPlugins},
)

func installPlugins(in *invocation) error {
	dir := in.flags.String("dir", "", "the plugin `directory` (default ~/.terraform.d/plugins)")
	var hosts []string
	in.flags.Func("host", "the registry's `host` in the provider's full address; may be repeated (default: what tofu and terraform say)", func(host string) error {
		if hosts = append(hosts, host); strings.Trim(host, ".") == "" || strings.ContainsAny(host, `/\`) {
			return fmt.Errorf("%q is not a host name", host)
		}
		return nil
	})
	if err := in.parse(0, 0); err != nil {
		return err
	}
	binary, err := os.Executable()
	if err == nil && *dir == "" {
		*dir, err = terraform.DefaultDir()
	}
	if err == nil && hosts == nil {
		hosts, err = terraform.DefaultHosts(in.ctx)
	}
	if err != nil {
		return err
	}
	paths, err := terraform.Install(binary, *dir, hosts)
	if err != nil {
		return err
	}
	in.say("Installed version %s:\n  %s", terraform.Version(), strings.Join(paths, "\n  "))
	in.say("Ask for it with source = %q. Where another build of this version was in use, remove .terraform.lock.hcl first.", terraform.Source)
	return nil
}
