package command

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/workload/compose"
)

var _ = declare(sectionWork, command{
	name: "convert", arguments: "FILE...", summary: "Print a workload file for a Compose file, with any later ones merged into it", setup: convert,
	examples: []string{"muster convert compose.yaml > app.hcl", "muster convert -image web=registry.example.com/web:1.2 compose.yaml compose.prod.yaml"},
})

func convert(in *invocation) action {
	options := compose.Options{Env: map[string]string{}, Images: map[string]string{}, Memory: compose.DefaultMemory}
	in.flags.Func("image", "the image of a service, as `SERVICE=IMAGE`, in place of its build or its own; may be repeated", func(text string) error {
		service, image, _ := strings.Cut(text, "=")
		if service == "" || image == "" {
			return errors.New("write SERVICE=IMAGE")
		} else if options.Images[service] != "" {
			return fmt.Errorf("%s has one already", service)
		}
		options.Images[service] = image
		return nil
	})
	in.flags.Func("memory", "the `size` for each container of a service that has no limit (default "+compose.DefaultMemory.String()+")", func(text string) (err error) {
		if options.Memory, err = structs.ParseBytes(text); err == nil && options.Memory < structs.MiB {
			err = errors.New("give at least 1MiB")
		}
		return err
	})
	in.flags.Func("profile", "also convert the services of this `profile`; may be repeated; also COMPOSE_PROFILES", func(name string) error {
		options.Profiles = append(options.Profiles, name)
		return nil
	})
	in.flags.StringVar(&options.EnvFile, "env-file", "", "a `file` of variables, in place of the .env beside the first file")
	return in.parse(1, many, func() error {
		options.Files = in.args
		for _, entry := range os.Environ() {
			name, value, _ := strings.Cut(entry, "=")
			options.Env[name] = value
		}
		result, err := compose.Convert(options)
		if err != nil {
			return err
		}
		if _, err := in.stdout.Write(result.Text); err != nil { // it has no character that steers a terminal
			return err
		}
		for _, warning := range result.Warnings {
			in.warn("%s", warning)
		}
		if err := result.Check(); err != nil {
			return fmt.Errorf("muster would refuse the file until this is changed:\n%w", err)
		}
		return nil
	})
}
