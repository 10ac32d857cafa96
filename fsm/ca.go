package fsm

import (
	"cmp"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// AllRoots is the topic of the mesh's roots.
var AllRoots = Topic{kindList, "roots"}

// maxRoots bounds a leaf's chain, which leads to each.
const maxRoots = 8

var roots = newTable("roots", func(r *structs.CARoot) string { return r.ID }, func(tx *tx, _ *structs.CARoot) { tx.touch(AllRoots) }).from(structs.Format2)

// Trust returns the roots. There are none until the first is needed.
func (s *State) Trust() wire.Trust {
	all := roots.list(s, "")
	slices.SortFunc(all, func(a, b *structs.CARoot) int {
		return cmp.Or(cmp.Compare(uint64(a.RetiredAt-1), uint64(b.RetiredAt-1)), cmp.Compare(a.CreateIndex, b.CreateIndex)) // the active one has 0
	})
	trust := wire.Trust{Roots: all}
	trust.TrustDomain = cmp.Or(trust.Active().TrustDomain, s.Cluster().ID+".consul")
	return trust
}

// OutlivedRoots returns those whose last leaf has long expired.
func (s *State) OutlivedRoots(now structs.Time) []*structs.CARoot {
	return slices.DeleteFunc(roots.list(s, ""), func(r *structs.CARoot) bool {
		return r.RetiredAt == 0 || now < r.RetiredAt.Add(structs.Duration(2*wire.LeafLife))
	})
}

// ChangeRoot keeps the earlier roots in trust, if the new one is cross-signed.
var ChangeRoot = newCommand(114, "rotate the mesh's root", structs.Format2, func(tx *tx, in *wire.RootChange) (*structs.CARoot, error) {
	trust := tx.Trust()
	if trust.Active().ID != in.Replaces {
		return nil, structs.Errorf(structs.Conflict, "the root has been rotated meanwhile")
	} else if len(trust.Roots) >= maxRoots && in.Root.CrossSigned != "" {
		return nil, structs.Errorf(structs.Conflict, "%d roots are in trust, which is the limit; each goes %s after its rotation, or at once with -drop-old", maxRoots, structs.Duration(2*wire.LeafLife))
	}
	for _, old := range trust.Roots {
		if in.Root.CrossSigned == "" {
			roots.remove(tx, old)
		} else if old = new(*old); old.RetiredAt == 0 {
			old.RetiredAt = tx.now
			roots.put(tx, old)
		}
	}
	in.Root.RetiredAt, in.Key.Name, in.Key.UpdatedAt = 0, structs.CAKeyName, tx.now
	roots.put(tx, &in.Root)
	secrets.put(tx, &in.Key)
	return &in.Root, nil
})

// DropOutlivedRoots takes them out of trust.
var DropOutlivedRoots = newCommand(115, "drop the mesh's old roots", structs.Format2, func(tx *tx, _ *structs.None) (structs.None, error) {
	for _, old := range tx.OutlivedRoots(tx.now) {
		roots.remove(tx, old)
	}
	return structs.None{}, nil
})

// keepRoots carries them over a restore, since every proxy trusts them and a dropped one must not come back.
func keepRoots(tx *tx, present *State) {
	for _, r := range roots.list(tx.State, "") {
		roots.remove(tx, r)
	}
	secrets.remove(tx, tx.Secret(structs.CAKeyName))
	for _, r := range present.Trust().Roots {
		roots.change(tx, nil, r)
	}
	if key := present.Secret(structs.CAKeyName); key != nil {
		secrets.put(tx, new(*key))
	}
}
