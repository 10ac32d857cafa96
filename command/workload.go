package command

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs/workload"
)

// varFlags declares -var and -var-file. They fill one list, since the later of any two wins.
func (in *invocation) varFlags() *[]workload.Var {
	var vars []workload.Var
	in.flags.Func("var", "a variable's value, as `NAME=VALUE`; may be repeated", func(pair string) error {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return errors.New("write NAME=VALUE, or use -var-file for a file")
		}
		vars = append(vars, workload.Var{Name: name, Value: value})
		return nil
	})
	in.flags.Func("var-file", "a `file` of variables' values, in HCL or JSON; may be repeated", func(path string) error {
		if path == "" {
			return errors.New("name a file")
		}
		vars = append(vars, workload.Var{File: path})
		return nil
	})
	return &vars
}

// readWorkload reads files and directories as one submission, and standard input for "-".
func (in *invocation) readWorkload(paths []string, vars []workload.Var) (defined api.Workload, err error) {
	file, err := workload.Load(workload.Input{Paths: paths, Stdin: in.stdin, Vars: vars})
	if err != nil {
		return defined, err
	}
	// The two models have one JSON form.
	encoded, err := json.Marshal(file)
	if err == nil {
		err = json.Unmarshal(encoded, &defined)
	}
	return defined, err
}
