package fsm

import (
	"cmp"
	"reflect"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// Autoscale sets the count of a fleet that follows its load, or records the answer of its buffer's webhook. It reports whether it
// still applied. That is no change by the owner, so a spec that is applied again, or held by Terraform, still matches.
var Autoscale = newCommand(140, "autoscale a fleet", structs.Format2, func(tx *tx, in *wire.Autoscaling) (bool, error) {
	fleet := applications.edit(tx, in.Name)
	if fleet == nil || fleet.Generation != in.Generation || fleet.Stopped || fleet.Autoscale == nil && fleet.Webhook() == "" {
		return false, nil
	}
	switch {
	case in.Reason == "":
		if in.Held == "" && fleet.ScalingHeld != "" {
			note(tx, fleet, "scaling is no longer held")
		}
	case fleet.Autoscale != nil:
		count := fleet.Autoscale.Bound(in.Count)
		note(tx, fleet, "autoscaled from %d to %d: %s", fleet.Count, count, in.Reason)
		fleet.Count = count
	default:
		note(tx, fleet, "%s", in.Reason)
		fleet.Advised = in.Count
	}
	if in.Held != "" && in.Held != fleet.ScalingHeld {
		note(tx, fleet, "scaling is held: %s", in.Held)
	}
	fleet.ScalingHeld = in.Held
	applications.put(tx, fleet)
	return true, nil
})

// adoptScaling gives a fleet the count that a spec's buffer or autoscale calls for, before it is given the buffer.
func adoptScaling(tx *tx, fleet *structs.Application, b *structs.Buffer) {
	switch {
	case b == nil || b.Webhook == "":
		if fleet.Advised = 0; fleet.Autoscale == nil {
			fleet.ScalingHeld = ""
		}
	case fleet.Webhook() == "" && tx.Application(fleet.Name) != nil:
		fleet.Advised = fleet.Count // until the first answer
	}
	if b == nil || len(b.Schedules) == 0 {
		fleet.InSchedule = ""
	}
	switch {
	case fleet.Autoscale != nil:
		fleet.Count = fleet.Autoscale.Bound(fleet.Count)
	case b != nil && !reflect.DeepEqual(b, fleet.Buffer) && fleet.InSchedule == "": // only the master can tell a schedule's time
		live := tx.LiveContainers(fleet.Name)
		claims := structs.CountClaims(live)
		if claims.Advised, claims.Room = fleet.Advised, b.RoomOf(tx.Template(fleet.Name, fleet.Revision), live); tx.Format() < structs.Format2 {
			claims.Draining = 0
		}
		fleet.Count = b.Count(claims)
	}
}

// resize changes only the sizes of a fleet's buffer or autoscale. Its template is not looked at, so nothing is rolled out.
func resize(tx *tx, fleet *structs.Application, to *wire.Sizes) error {
	var err error
	buffer := fleet.Buffer
	switch {
	case buffer != nil:
		editShared(&buffer, func(b *structs.Buffer) {
			b.Ready, b.Min, b.Max = cmp.Or(to.Ready, b.Ready), *cmp.Or(to.Min, &b.Min), *cmp.Or(to.Max, &b.Max)
		})
		err = structs.FieldPath{"buffer"}.Wrap(buffer.ValidateSizes())
	case fleet.Autoscale != nil && to.Ready == "":
		editShared(&fleet.Autoscale, func(a *structs.Autoscale) { a.Min, a.Max = *cmp.Or(to.Min, &a.Min), *cmp.Or(to.Max, &a.Max) })
		err = structs.FieldPath{"autoscale"}.Wrap(fleet.Autoscale.ValidateSizes())
	case fleet.Autoscale != nil:
		return structs.Errorf(structs.Invalid, "fleet %q has no buffer, so it keeps none ready; give only -min and -max", fleet.Name)
	default:
		return structs.Errorf(structs.Invalid, "%s %q has neither a buffer nor autoscale; give a count, or add one of those blocks and apply it", fleet.Kind, fleet.Name)
	}
	if err != nil {
		return structs.Errorf(structs.Invalid, "fleet %q: %v", fleet.Name, err)
	} else if fleet.Deleting {
		return beingDeleted(fleet)
	}
	adoptScaling(tx, fleet, buffer)
	if fleet.Buffer = buffer; !reflect.DeepEqual(fleet, tx.Application(fleet.Name)) {
		note(tx, fleet, "scaled to %s", to)
		putDesired(tx, fleet)
	}
	return tx.checkSharing(fleet)
}
