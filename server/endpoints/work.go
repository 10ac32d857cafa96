package endpoints

import (
	"cmp"
	"context"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/server/peering"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindWork() {
	servePreparedWrite(s, rpc.Submit, fsm.Submit, s.prepareSubmission)
	serveWrite(s, rpc.Scale, fsm.Scale)
	servePreparedWrite(s, rpc.Stop, fsm.Stop, prepareStopping)
	serveWrite(s, rpc.StopOne, fsm.StopOne)
	s.bindRollouts()
	serveWrite(s, rpc.DeleteQueue, fsm.DeleteQueue)
	serveRead(s, rpc.Queues, whole((*fsm.State).QueueStatuses), always[structs.None](fsm.AllQueues))
	serveRead(s, rpc.Results, (*fsm.State).Results, byName(fsm.ApplicationTopic))
	serveRead(s, rpc.Application, (*fsm.State).Status, byName(fsm.ApplicationTopic))
	serveRead(s, rpc.Definition, (*fsm.State).Definition, byName(fsm.ApplicationTopic))
	serveRead(s, rpc.Applications, whole((*fsm.State).Statuses), always[structs.None](fsm.AllApplications))
	serveRead(s, rpc.Containers, (*fsm.State).Containers, fsm.ContainersTopic)
	serveRead(s, rpc.Workers, whole((*fsm.State).Workers), always[structs.None](fsm.AllWorkers))
}

func prepareStopping(_ context.Context, caller *rpc.Caller, stopping *wire.Stopping) error {
	stopping.ByOperator = caller.Allows(acl.Operator, "", acl.Write)
	return nil
}

func (s *Server) bindRollouts() {
	rpc.Preview.Bind(s.handlers, s.preview)
	serveWrite(s, rpc.Steer, fsm.Steer)
	serveRead(s, rpc.Revisions, (*fsm.State).Revisions, byName(fsm.ApplicationTopic))
	serveOnLeader(s, rpc.CompareRevisions, func(l *Leader, _ context.Context, q *wire.Comparison) ([]view.Difference, error) {
		return l.FSM.State().CompareRevisions(q)
	})
	serveWrite(s, rpc.DrainNode, fsm.DrainNode)
	serveWrite(s, rpc.BarNode, fsm.BarNode)
	serveOnLeader(s, rpc.DrainStatus, func(l *Leader, _ context.Context, node *structs.Named) (view.DrainStatus, error) {
		return l.FSM.State().DrainStatus(node.Name)
	})
}

func (s *Server) preview(ctx context.Context, req *rpc.Request[wire.Submission]) (previews []view.Preview, _ rpc.Meta, err error) {
	err = s.asLeader(ctx, func(ctx context.Context, _ *Leader) (err error) {
		if err := s.prepareSubmission(ctx, req.Caller, req.Body); err != nil {
			return err
		}
		previews, err = s.FSM.State().Preview(req.Body, s.Now())
		return err
	})
	return previews, rpc.Meta{}, err
}

// prepareSubmission adds what only the leader knows, with the submitter's rights.
func (s *Server) prepareSubmission(ctx context.Context, caller *rpc.Caller, submission *wire.Submission) error {
	submission.User = caller.User
	expectNewNames(caller, submission)
	for _, spec := range submission.Specs {
		// Until then no node says whether it knows them, and an older server may refuse what this one has taken.
		if format := s.FSM.State().Format(); format < structs.Format2 && spec.NewValue() != "" {
			return structs.Errorf(structs.Conflict, "%s %q: %s needs format version 2, and the cluster is at %d; upgrade every server first",
				spec.Kind, spec.Name, spec.NewValue(), format)
		}
	}
	return s.resolve(ctx, caller, submission.Specs)
}

// expectNewNames keeps a caller that was let in to create an application from
// changing one that another user creates first.
func expectNewNames(caller *rpc.Caller, submission *wire.Submission) {
	for _, spec := range submission.Specs {
		if _, given := submission.Expect.Specs[spec.Name]; given || caller.IsUnlimited() || caller.Records.Application(spec.Name) != nil {
			continue
		}
		if submission.Expect.Specs == nil {
			submission.Expect.Specs = map[string]uint64{}
		}
		submission.Expect.Specs[spec.Name] = 0
	}
}

const maxPinsAtOnce = 16

// resolve looks up what the specs' templates refer to, and replaces whatever a caller put there.
func (s *Server) resolve(ctx context.Context, caller *rpc.Caller, specs []structs.Spec) error {
	ctx, cancel := context.WithTimeout(ctx, wire.PinTimeout)
	defer cancel()
	var lookups errgroup.Group
	lookups.SetLimit(maxPinsAtOnce)
	for i := range specs {
		spec := &specs[i]
		lookups.Go(func() error {
			if err := s.resolveSpec(ctx, caller, spec); err != nil {
				return structs.Errorf(structs.CodeOf(err), "%s %q: %v", spec.Kind, spec.Name, err)
			}
			return nil
		})
	}
	return lookups.Wait()
}

func (s *Server) resolveSpec(ctx context.Context, caller *rpc.Caller, spec *structs.Spec) error {
	t := &spec.Template
	if err := cmp.Or(s.resolveKeys(caller, t), s.checkScaler(caller, spec)); err != nil {
		return err
	}
	withSecrets, err := s.resolveInputs(ctx, caller, spec)
	if err != nil {
		return err
	}
	mustCover := spec.Kind == structs.Fleet && s.FSM.State().Format() >= structs.Format2
	if t.InRegistry() {
		if t.Resolved.ImageDigest, err = s.pin(ctx, withSecrets, mustCover); err != nil {
			return err
		}
	}
	for kind, task := range t.Tasks {
		if task.Image == "" || !t.ForTask(task).InRegistry() {
			continue
		} else if t.Resolved.TaskDigests == nil {
			t.Resolved.TaskDigests = map[string]string{}
		}
		if t.Resolved.TaskDigests[task.Name], err = s.pin(ctx, withSecrets.ForTask(task), mustCover && kind == structs.SidecarTask); err != nil {
			return structs.FieldPath{string(kind), task.Name}.Wrap(err)
		}
	}
	return nil
}

// pin returns the digest of a program's image, which it also sets.
func (s *Server) pin(ctx context.Context, program *structs.Template, mustCover bool) (_ string, err error) {
	if program.Resolved.ImageDigest, err = s.cfg.Registries.Pin(ctx, program); err != nil {
		return "", structs.FieldPath{"image"}.Refuse("%v", err)
	} else if mustCover {
		err = s.checkCovered(ctx, program)
	}
	return program.Resolved.ImageDigest, err
}

// checkCovered spares a person the wait for a download. An image that the leader cannot read is left to the nodes, which check again.
func (s *Server) checkCovered(ctx context.Context, t *structs.Template) error {
	return t.CheckCovered(maps.Keys(s.cfg.Registries.DeclaredVolumes(ctx, t)))
}

func (s *Server) resolveKeys(caller *rpc.Caller, t *structs.Template) error {
	t.Resolved = structs.Resolved{}
	state := s.FSM.State()
	for _, key := range t.Keys() {
		if err := caller.Need(acl.Key, key, acl.Read); err != nil {
			return err
		}
		entries := state.KV(&wire.KVQuery{Key: key})
		if len(entries) == 0 {
			return structs.Errorf(structs.Invalid, "there is no key %q; set it with `muster kv put`", key)
		}
		if t.Resolved.Values == nil {
			t.Resolved.Values = map[string]string{}
		}
		t.Resolved.Values[key] = string(entries[0].Value)
	}
	return t.ValidateValues()
}

// releaseTimeout is how long a release waits for the keeper, so that its caller sees the claim gone.
const releaseTimeout = 2 * time.Second

func (s *Server) bindClaims() {
	rpc.Claim.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[wire.ClaimRequest]) (g *structs.GameServer, _ rpc.Meta, err error) {
		err = s.asLeader(ctx, func(ctx context.Context, l *Leader) (err error) {
			g, err = l.Peers.Claim(ctx, peering.Claimant{
				ClaimRequest: req.Body, MayClaim: func(fleet string) bool { return rpc.MayClaimOfPeer(req.Caller, fleet) == nil },
				Here: func(ctx context.Context, q *wire.ClaimRequest) (*structs.GameServer, error) {
					return l.countedClaim(ctx, req.Caller, q)
				},
			})
			return err
		})
		return g, rpc.Meta{}, err
	})
	rpc.Release.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[structs.Named]) (bool, rpc.Meta, error) {
		if err := structs.CheckClaimID(req.Body.Name); err != nil {
			return false, rpc.Meta{}, err
		} else if peer, _ := structs.SplitClaimID(req.Body.Name); peer != "" {
			stood, err := s.releaseAtPeer(ctx, req)
			return stood, rpc.Meta{}, err
		}
		stood, err := consensus.Propose(ctx, s.Node, fsm.Release, headerOf(req), req.Body)
		if stood {
			s.awaitRelease(ctx, req.Body.Name)
		}
		return stood, rpc.Meta{}, err
	})
}

func (l *Leader) claim(ctx context.Context, caller *rpc.Caller, q *wire.ClaimRequest) (*structs.GameServer, error) {
	if state := l.FSM.State(); q.Fleet != "" && state.ContainerByKey(q.ScopedKey()) == nil {
		if app := state.Application(q.Fleet); app == nil {
			return nil, structs.NoSuchApplication(q.Fleet, nil)
		} else if app.Kind != structs.Fleet {
			return nil, structs.Errorf(structs.Invalid, "%s is a %s, and only a fleet's containers can be claimed", q.Fleet, app.Kind)
		}
	}
	// The caller's records are of the state in which it arrived, so a fleet that is newer is not among them.
	return l.Claims.Claim(ctx, q, func(fleet string) bool {
		return caller.Records.Application(fleet) != nil && rpc.MayClaim(caller, fleet) == nil
	})
}

func (s *Server) awaitRelease(ctx context.Context, claimID string) {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	claimed := func() *structs.Container {
		if c := s.FSM.State().Container(structs.ClaimedContainer(claimID)); c != nil && c.Claim != nil && c.Claim.ID == claimID && c.SilentSince == 0 {
			return c
		}
		return nil
	}
	for c := claimed(); c != nil && ctx.Err() == nil; c = claimed() {
		changed, done := s.FSM.Watch(fsm.ApplicationTopic(c.Application))
		if claimed() != nil {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
		done()
	}
}
