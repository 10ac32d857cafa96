package command

import (
	"errors"
	"strings"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionWork,
	command{
		name: "submit", arguments: "NAME [KEY=VALUE...]", summary: "Start an independent run of a job and its pipeline, and print the run's name", setup: submit,
		examples: []string{"muster submit train RATE=0.3", "muster submit -wait -key order-1041 invoice ORDER=1041"},
	},
)

func submit(in *invocation) action {
	request := api.RunRequest{Parameters: map[string]string{}}
	in.flags.Func("key", "a `text` that makes a repeat of this command name the same run, and start no other", func(key string) error {
		if request.Key = key; key == "" {
			return errors.New("it is empty; give a key, or leave the flag out")
		}
		return nil
	})
	wait := in.flags.Bool("wait", false, "show progress until the run has ended, and fail if it does")
	in.jsonFlag()
	return in.connect(1, many, func() error {
		if strings.ContainsAny(in.args[0], "./") {
			return in.misused("%.80q is no job's name; give a file to `muster apply`, and then submit the job in it", in.args[0])
		}
		for _, pair := range in.args[1:] {
			name, value, ok := strings.Cut(pair, "=")
			if _, twice := request.Parameters[name]; !ok || twice {
				return in.misused("%.80q must be KEY=VALUE, with each KEY once", pair)
			}
			request.Parameters[name] = value
		}
		// JSON would replace what is not UTF-8.
		if err := structs.ValidateParameters(request.Parameters); err != nil {
			return in.misused("%v", err)
		}
		run, err := in.client.Submit(in.ctx, in.args[0], request)
		if err == nil {
			err = announce(in, run)
		}
		if err != nil {
			return err
		}
		if in.say("%s", run.Name); run.Repeated {
			in.warn("that key had started this run already")
		}
		if !*wait {
			return nil
		}
		if err = in.awaitJobs(run.Name, run.Jobs); api.CodeOf(err) == api.Denied {
			in.warn("run %s has started and goes on, but this token may not follow it", run.Name)
		}
		return err
	})
}
