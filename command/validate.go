package command

import (
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/agent/config"
	"github.com/muster-cluster/muster/internal/textfile"
	"github.com/muster-cluster/muster/structs/workload"
)

var _ = declare(sectionCluster,
	command{
		name: "validate", arguments: "PATH...", summary: "Check an agent's config files and directories, or workload files", setup: validate,
		examples: []string{"muster validate web.hcl", "muster validate -var env=prod shop/", "muster validate /etc/muster/conf.d"},
	},
)

func validate(in *invocation) action {
	source := config.Flags(in.flags)
	quiet := in.flags.Bool("quiet", false, "print only errors")
	vars := in.varFlags()
	return in.parse(0, many, func() error {
		var workloads []string
		for _, path := range in.args {
			if holdsWork(path) {
				workloads = append(workloads, path)
			} else {
				source.Paths = append(source.Paths, path)
			}
		}
		if len(workloads)+len(source.Paths) == 0 {
			return in.misused("name a file or a directory")
		}
		if len(workloads) > 0 {
			if err := in.validateWorkload(workloads, *vars); err != nil {
				return err
			}
		} else if err := in.refuseUnused("without a workload file", "var", "var-file"); err != nil {
			return err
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

// holdsWork tells a workload's file or directory from an agent's. If it cannot be read, checking it as the second says why.
func holdsWork(path string) bool {
	files, _ := workload.Files(path)
	return path == "-" || slices.ContainsFunc(files, func(file string) bool {
		text, _ := textfile.Read(file, workload.MaxFileBytes)
		return workload.DescribesWork(text)
	})
}

// validateWorkload also makes the check that only the cluster makes of what is applied.
func (in *invocation) validateWorkload(paths []string, vars []workload.Var) error {
	file, err := workload.Load(workload.Input{Paths: paths, Stdin: in.stdin, Vars: vars})
	if err != nil {
		return err
	}
	for _, spec := range file.Specs {
		if err := spec.CheckSharing(); err != nil {
			return fmt.Errorf("%s: fleet %q: %w", file.DefinedIn(spec.Name), spec.Name, err)
		}
	}
	return nil
}
