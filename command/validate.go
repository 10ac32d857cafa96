package command

import (
	"fmt"

	"github.com/muster-cluster/muster/agent/config"
	"github.com/muster-cluster/muster/internal/textfile"
	"github.com/muster-cluster/muster/structs/workload"
)

var _ = declare(sectionCluster,
	command{
		name: "validate", arguments: "PATH...", summary: "Check an agent's config files and directories, or workload files", setup: validate,
		examples: []string{"muster validate web.hcl", "muster validate /etc/muster/conf.d"},
	},
)

func validate(in *invocation) action {
	source := config.Flags(in.flags)
	quiet := in.flags.Bool("quiet", false, "print only errors")
	return in.parse(0, many, func() error {
		workloads := 0
		for _, path := range in.args {
			if text, _ := textfile.Read(path, workload.MaxFileBytes); !workload.DescribesWork(text) { // if it cannot be read, Check says why
				source.Paths = append(source.Paths, path)
			} else if err := validateWorkload(path); err != nil {
				return err
			} else {
				workloads++
			}
		}
		if workloads+len(source.Paths) == 0 {
			return in.misused("name a file or a directory")
		}
		cfg, err := source.Check()
		if err != nil || *quiet {
			return err
		}
		for _, warning := range cfg.Warnings {
			in.warn("%s", warning)
		}
		in.say("Configuration is valid.")
		return nil
	})
}

// validateWorkload also makes the check that only the cluster makes of a file that is applied.
func validateWorkload(path string) error {
	file, err := workload.Read(path)
	if err != nil {
		return err
	}
	for _, spec := range file.Specs {
		if err := spec.CheckSharing(); err != nil {
			return fmt.Errorf("%s: fleet %q: %w", path, spec.Name, err)
		}
	}
	return nil
}
