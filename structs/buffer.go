package structs

import "cmp"

// DefaultShrinkAfter is how long a fleet keeps more than its buffer asks for.
const DefaultShrinkAfter = 30 * Second

// Buffer sizes a fleet by its claims, in place of a count.
type Buffer struct {
	// Ready is how many containers are kept unclaimed: a number, or a share of all.
	Ready Amount `codec:"ready"`
	// Min and Max bound the count, claimed containers included. A Max of zero is no bound.
	Min int `codec:"min,omitempty" json:",omitempty" setting:",zero"`
	Max int `codec:"max,omitempty" json:",omitempty"`
	// ShrinkAfter is how long a surplus must last before it is removed.
	ShrinkAfter *Duration `codec:"shrink_after" json:",omitempty"`
}

// Claims counts a fleet's claimed containers.
type Claims struct{ Active, Draining int }

// Count returns the size of a fleet with those claims. A match that is draining has no place in it, but is demand all the same.
func (b *Buffer) Count(claims Claims) int {
	free := b.Ready.Floor(0)
	if p, isShare := b.Ready.percent(); isShare {
		claimed, rest := int64(claims.Active+claims.Draining), int64(Whole-p)
		free = int((claimed*int64(p) + rest - 1) / rest)
	}
	return min(max(claims.Active+free, b.Min, 1), cmp.Or(b.Max, MaxCount))
}

// CountClaims counts those of live containers.
func CountClaims(live []*Container) (claims Claims) {
	for _, c := range live {
		switch {
		case c.Claim == nil:
		case c.Active():
			claims.Active++
		case !c.Claim.Released:
			claims.Draining++
		}
	}
	return claims
}

func (s *Spec) normalizeBuffer() error {
	b, at := s.Buffer, func(name string) FieldPath { return FieldPath{"buffer", name} }
	if b == nil {
		return nil
	}
	b.ShrinkAfter = cmp.Or(b.ShrinkAfter, new(DefaultShrinkAfter))
	if err := cmp.Or(
		b.Ready.validate(at("ready")), ValidateRange(at("min"), b.Min, 0, MaxCount), ValidateRange(at("max"), b.Max, 0, MaxCount),
		ValidateDuration(at("shrink_after"), *b.ShrinkAfter, 0),
	); err != nil {
		return err
	}
	switch share, _ := b.Ready.percent(); {
	case s.Kind != Fleet:
		return FieldPath{"buffer"}.Refuse("only a fleet's containers are claimed; remove the block, or make this a fleet")
	case s.Count != nil:
		return FieldPath{"count"}.Refuse("with a buffer the claims decide the count; remove one of the two")
	case s.EveryNode:
		return FieldPath{"every_node"}.Refuse("with a buffer the claims decide the count; remove one of the two")
	case b.Ready.isZero() || share == Whole:
		return at("ready").Refuse(`give how many to keep unclaimed: 1 or more, or a share above "0%%" and below "100%%"`)
	case b.Max != 0 && b.Max < max(b.Min, b.Ready.Floor(0)):
		return at("max").Refuse("%d is less than min or ready; raise it to %d or more", b.Max, max(b.Min, b.Ready.Floor(0)))
	}
	return nil
}
