package command

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(sectionWork,
	command{
		name: "scale", arguments: "FLEET [COUNT]", summary: "Set the size of a fleet, or of its buffer or autoscale", setup: scale,
		examples: []string{"muster scale web 5", "muster scale arena -ready 10 -max 200"},
	},
)

func scale(in *invocation) action {
	var sizes api.Sizes
	bound := func(into **int) func(string) error {
		return func(text string) error {
			n, err := strconv.ParseUint(text, 10, 31)
			if *into = new(int(n)); err != nil {
				return errors.New("give a number of containers, from 0 up")
			}
			return nil
		}
	}
	in.flags.StringVar((*string)(&sizes.Ready), "ready", "", "the `amount` that its buffer keeps free: a number, or a share such as 20%")
	in.flags.Func("min", "the least `count` of its buffer or autoscale", bound(&sizes.Min))
	in.flags.Func("max", "the greatest `count` of its buffer or autoscale; for a buffer, 0 is none", bound(&sizes.Max))
	return in.connect(1, 2, func() error {
		switch hasSizes := sizes != (api.Sizes{}); {
		case len(in.args) == 1 && !hasSizes:
			return in.misused("COUNT is missing; give that, or -ready, -min or -max")
		case len(in.args) == 1:
			err := in.client.Resize(in.ctx, in.args[0], sizes)
			if err == nil {
				in.say("fleet %s: scaling to %s", in.args[0], wire.Sizes{Ready: structs.Amount(sizes.Ready), Min: sizes.Min, Max: sizes.Max})
			}
			return err
		case hasSizes:
			return in.misused("a fleet has either a COUNT, or -ready, -min and -max; give one of the two")
		}
		count, err := strconv.Atoi(in.args[1])
		if err != nil {
			return in.misused("%q is not a number of containers", in.args[1])
		}
		if err := in.client.Scale(in.ctx, in.args[0], count); err != nil {
			return err
		}
		in.say("fleet %s: scaling to %d", in.args[0], count)
		return nil
	})
}

func describeBuffer(app *api.Application) string {
	if app.Buffer == nil {
		return ""
	}
	b, parts := *app.Buffer, []string{}
	for _, s := range b.Schedules {
		if s.Name == app.InSchedule {
			b.Ready, b.Min, b.Max = cmp.Or(s.Ready, b.Ready), *cmp.Or(s.Min, &b.Min), cmp.Or(s.Max, b.Max)
			parts = append(parts, "by schedule "+s.Name)
		}
	}
	if name := b.Counter + b.List; name != "" {
		parts = append(parts, fmt.Sprintf("%s free in %s", b.Ready, name))
	} else if b.Ready != "" {
		parts = append(parts, fmt.Sprintf("%s unclaimed", b.Ready))
	}
	if b.Webhook != "" {
		parts = append(parts, fmt.Sprintf("%d by its webhook", app.Advised))
	}
	if structs.Amount(b.Ready).Ceil(1) > 0 {
		b.Min = max(b.Min, 1)
	}
	if b.Max == 0 {
		return fmt.Sprintf("%s, among %d or more", strings.Join(parts, ", "), b.Min)
	}
	return fmt.Sprintf("%s, among %d to %d", strings.Join(parts, ", "), b.Min, b.Max)
}

func describeAutoscale(a *api.Autoscale) string {
	if a == nil {
		return ""
	}
	text := fmt.Sprintf("%d to %d", a.Min, a.Max)
	if a.CPU != "" {
		text += fmt.Sprintf(", cpu at %s", a.CPU)
	}
	if a.Memory != "" {
		text += fmt.Sprintf(", memory at %s", a.Memory)
	}
	if a.Query != "" {
		text += fmt.Sprintf(", %d for each of %s", a.Target, oneLine(a.Query))
	}
	return text
}
