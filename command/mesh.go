package command

import (
	"time"

	"github.com/muster-cluster/muster/api"
)

var _ = declare(sectionCluster,
	command{
		name: "mesh roots", summary: "List the roots of the mesh's certificates", setup: listRoots,
		examples: []string{"muster mesh roots"},
	},
	command{
		name: "mesh rotate", summary: "Give the mesh a new root, with no failed connection", setup: rotateRoot,
		examples: []string{"muster mesh rotate"},
	},
)

func listRoots(in *invocation) action {
	asJSON := in.jsonFlag()
	return in.connect(0, 0, func() error {
		roots, _, err := in.client.Roots(in.ctx, api.Query{})
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(in.stdout, roots)
		}
		t := newTable(in.stdout, "Root", "Expires", "State")
		defer t.end()
		for _, root := range roots {
			t.row(root.Name, root.NotAfter.Format(time.DateOnly), map[bool]string{true: "signs", false: "still trusted"}[root.Active])
		}
		return nil
	})
}

func rotateRoot(in *invocation) action {
	dropOld := in.flags.Bool("drop-old", false, "refuse the earlier roots' certificates at once, as after a theft; connections fail until both ends have new ones")
	in.jsonFlag()
	return in.connect(0, 0, func() error {
		root, err := in.client.RotateRoot(in.ctx, *dropOld)
		if err == nil {
			err = announce(in, root)
		}
		if err == nil {
			in.say("%s now signs the mesh's certificates.", root.Name)
		}
		return err
	})
}
