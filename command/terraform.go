package command

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/command/terraform"
)

var _ = declare(sectionCluster,
	command{name: "terraform install", summary: "Put the provider and the provisioner where OpenTofu and Terraform find them", setup: installPlugins},
)

func installPlugins(in *invocation) action {
	dir := in.flags.String("dir", "", "the plugin `directory` (default ~/.terraform.d/plugins)")
	var hosts []string
	in.flags.Func("host", "the registry's `host` in the provider's full address; may be repeated (default: what tofu and terraform say)", func(host string) error {
		if hosts = append(hosts, host); strings.Trim(host, ".") == "" || strings.ContainsAny(host, `/\`) {
			return fmt.Errorf("%q is not a host name", host)
		}
		return nil
	})
	return in.parse(0, 0, func() error {
		binary, err := os.Executable()
		if err == nil && *dir == "" {
			*dir, err = terraform.DefaultDir()
		}
		if err == nil && hosts == nil {
			hosts, err = in.defaultHosts()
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
	})
}

// defaultHosts says whose each host is, since a program that was not asked will not find the provider.
func (in *invocation) defaultHosts() (hosts []string, _ error) {
	byProgram, err := terraform.DefaultHosts(in.ctx)
	if err != nil {
		return nil, err
	}
	for _, program := range terraform.Programs {
		if host, asked := byProgram[program]; asked {
			in.say("%s looks for providers under %s.", program, host)
			hosts = append(hosts, host)
		} else {
			in.say("%s is not on PATH, so nothing is installed for it; to use it, run this again with it there, or with -host.", program)
		}
	}
	return slices.Compact(hosts), nil
}
