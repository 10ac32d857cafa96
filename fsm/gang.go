package fsm

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var gangs = newTable("gangs", func(g *structs.Gang) string { return g.Application }, nil).from(structs.Format2)

// Peers returns where the ranks of a container's gang are, or "" if it is in none.
func (s *State) Peers(c *structs.Container) string {
	return cmp.Or(gangs.get(s, c.Application), &structs.Gang{}).Peers
}

var errGangRefused = errors.New("a rank was refused")

// placeAll returns how many it refused. A gang's placements are next to each other.
func placeAll(tx *tx, placements []wire.Placement) (refused int) {
	for len(placements) > 0 {
		app, n := tx.Application(placements[0].Application), 1
		if app == nil || !app.Gang {
			refused += applyEach(tx, placements[:n], place)
		} else {
			for n < len(placements) && placements[n].Application == app.Name {
				n++
			}
			if tx.atomically(func() error { return placeGang(tx, app, placements[:n]) }) != nil {
				refused += n
			}
		}
		placements = placements[n:]
	}
	return refused
}

func placeGang(tx *tx, job *structs.Application, ranks []wire.Placement) error {
	if len(ranks) != job.Count {
		return errGangRefused
	}
	peers := make([]string, job.Count)
	for _, rank := range ranks {
		if !place(tx, rank) {
			return errGangRefused
		}
		c := tx.Container(rank.Container)
		peers[c.Index] = net.JoinHostPort(c.Address, strconv.Itoa(c.Port(structs.GangPort)))
	}
	gangs.put(tx, &structs.Gang{Application: job.Name, Peers: strings.Join(peers, ",")})
	return nil
}

// regroup has every rank run again, even one that has succeeded. As that is a new attempt, the
// master removes the ranks that are left, and their ends count for nothing.
func regroup(job *structs.Application, at structs.Time) {
	job.Attempt++
	job.Progress = structs.Progress{Next: job.Count, Again: make([]structs.Rerun, job.Count)}
	for index := range job.Count {
		job.Progress.Again[index] = structs.Rerun{Index: index, At: at}
	}
}

// failuresOf counts those of all of a job's indexes, since a gang's ranks share its retries.
func (s *State) failuresOf(job string) (n int) {
	for setback := range setbacks.scan(s, under(job)) {
		n += setback.Failures
	}
	return n
}

// failGang ends a job whose rank has failed for the last time.
func failGang(tx *tx, job *structs.Application, culprit int) {
	job.Attempt++
	job.Progress = structs.Progress{Next: job.Count, Failed: job.Count}
	for index := range job.Count {
		setback := cmp.Or(setbacks.edit(tx, setbackKey(job.Name, index)), &structs.Setback{
			Application: job.Name, Index: index, Exit: structs.Exit{Code: structs.ExitUnknown, Message: fmt.Sprintf("rank %d failed", culprit)},
		})
		setback.Final = true
		setbacks.put(tx, setback)
	}
}

// ranksBeside returns the other active containers of c's gang, if it is in one.
func (s *State) ranksBeside(c *structs.Container) []*structs.Container {
	if job := s.Application(c.Application); job == nil || !job.Gang {
		return nil
	}
	return slices.DeleteFunc(s.LiveContainers(c.Application), func(other *structs.Container) bool {
		return other.ID == c.ID || other.Attempt != c.Attempt || !other.Active()
	})
}

// silentRankBeside returns another rank of c's attempt whose node is silent, or nil.
func (s *State) silentRankBeside(c *structs.Container) *structs.Container {
	for _, rank := range s.ranksBeside(c) {
		// A node that has come back reports its ranks one by one.
		if rank.SilentSince != 0 && rank.Node != c.Node {
			return rank
		}
	}
	return nil
}
