package fsm

import (
	"maps"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// launch is what a master has started in a granted container. It lasts until that ends.
type launch struct {
	Container string           `codec:"container"`
	Template  structs.Template `codec:"template"`
	structs.RaftIndex
}

var launches = newTable("launches", func(l *launch) string { return l.Container }, nil)

// TemplateOf returns what a container runs, or nil if that is not known.
func (s *State) TemplateOf(c *structs.Container) *structs.Template {
	template := s.Template(c.Application, c.Revision)
	if c.Grant == nil || template == nil {
		return template
	}
	env := map[string]string{structs.EnvGrant: c.Grant.ID.String()}
	if c.Master {
		env[structs.EnvMasterToken] = s.SigningKey().Secret(c.Grant.ID.Attempt.String())
	} else if l := launches.get(s, c.ID); l != nil {
		template = &l.Template
	} else {
		return nil
	}
	maps.Copy(env, template.Env)
	template = new(*template)
	template.Env = env
	return template
}

// StartContainer gives a granted container its process, once.
var StartContainer = newCommand(48, "start a container", 1, func(tx *tx, in *wire.Starting) (structs.None, error) {
	c, err := tx.editGranted(in.Container)
	if err != nil {
		return structs.None{}, err
	}
	template := in.Launch.Whole()
	template.Resources = c.Resources
	switch {
	case c.Grant.Launched:
		return structs.None{}, structs.Errorf(structs.Conflict, "%s has been started already; each grant runs one process", in.Container)
	case !c.Active():
		return structs.None{}, structs.Errorf(structs.Conflict, "%s was taken back before it started; ask for another", in.Container)
	case !in.Resources.Within(c.Resources):
		return structs.None{}, structs.Errorf(structs.Invalid, "%s was granted %s, and cannot start with more; ask for a larger one", in.Container, c.Resources)
	}
	if refusal := tx.Worker(c.Node).Unable(template.Demands()); refusal != structs.Fits {
		return structs.None{}, structs.Errorf(structs.Invalid, "%s is on node %s, which is %s", in.Container, c.Node, refusal)
	}
	launches.put(tx, &launch{Container: c.ID, Template: template})
	c.Grant.Launched = true
	putContainer(tx, c)
	return structs.None{}, nil
})

// StopContainer ends a container for its master, and does nothing to one that is ending.
var StopContainer = newCommand(49, "stop a container", 1, func(tx *tx, id *structs.ContainerID) (structs.None, error) {
	c, err := tx.editGranted(*id)
	if err == nil {
		giveBack(tx, c, structs.ExitStoppedByMaster, "its master stopped it")
	}
	return structs.None{}, err
})

func giveBack(tx *tx, c *structs.Container, status int, reason string) {
	if c.Active() {
		c.Grant.Ending = status
		drain(tx, c, structs.Drain{Reason: reason})
	}
}

// editGranted returns a container of a running attempt, other than the master's own, to change and put.
func (tx *tx) editGranted(id structs.ContainerID) (*structs.Container, error) {
	if _, err := tx.Attempt(id.Attempt); err != nil {
		return nil, err
	}
	c, err := tx.Granted(id)
	if err != nil {
		return nil, err
	} else if c.Master {
		return nil, structs.Errorf(structs.Invalid, "%s is the master's own; it ends when the master exits", id)
	}
	c = new(*c)
	c.Grant = new(*c.Grant)
	return c, nil
}

var containersByGrant = containers.by(func(c *structs.Container) string {
	if c.Grant == nil {
		return ""
	}
	return grantKey(c.Grant.ID)
})

func grantKey(id structs.ContainerID) string { return join(id.Attempt.String(), sortable(id.Number)) }

// Granted returns a container by its number.
func (s *State) Granted(id structs.ContainerID) (*structs.Container, error) {
	if c := containersByGrant.get(s, grantKey(id)); c != nil {
		return c, nil
	}
	return nil, structs.Errorf(structs.NotFound, "there is no %s; it was never granted, or has been forgotten since it ended", id)
}

// Grants returns the containers of an attempt that are on record, by number.
func (s *State) Grants(attempt structs.AttemptID) []*structs.Container {
	return containersByGrant.list(s, under(attempt.String()))
}

// grant numbers a container that is being placed.
func grant(app *structs.Application, p wire.Placement) *structs.Grant {
	if app.External == nil {
		return nil
	}
	app.External = new(*app.External)
	app.External.Granted++
	return &structs.Grant{ID: structs.ContainerID{Attempt: app.AttemptID(), Number: app.External.Granted}, Want: p.Want, Launched: p.Master}
}
