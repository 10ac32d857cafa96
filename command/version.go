package command

import (
	"runtime"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionStart,
	command{name: "version", summary: "Print the version", run: version},
)

func version(in *invocation) error {
	asJSON := in.jsonFlag()
	if err := in.parse(0, 0); err != nil {
		return err
	}
	if *asJSON {
		return printJSON(in.stdout, struct {
			Version, Go string
			Format      int
		}{structs.Version, runtime.Version(), fsm.FormatVersion})
	}
	in.say("muster %s (format %d, %s)", structs.Version, fsm.FormatVersion, runtime.Version())
	return nil
}
