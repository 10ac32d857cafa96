package endpoints

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/registry"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	// pinTimeout ends before the caller gives up on this server, so that it hears why.
	pinTimeout    = 4 * time.Second
	maxPinsAtOnce = 16
)

// resolve looks up what the specs' templates refer to, and replaces whatever a caller put there.
func (s *Server) resolve(ctx context.Context, caller *rpc.Caller, specs []structs.Spec) error {
	ctx, cancel := context.WithTimeout(ctx, pinTimeout)
	defer cancel()
	var lookups errgroup.Group
	lookups.SetLimit(maxPinsAtOnce)
	for i := range specs {
		spec := &specs[i]
		lookups.Go(func() error {
			if err := s.resolveTemplate(ctx, caller, &spec.Template); err != nil {
				return structs.Errorf(structs.CodeOf(err), "%s %q: %v", spec.Kind, spec.Name, err)
			}
			return nil
		})
	}
	return lookups.Wait()
}

func (s *Server) resolveTemplate(ctx context.Context, caller *rpc.Caller, t *structs.Template) (err error) {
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
	if err := t.ValidateValues(); err != nil {
		return err
	}
	if _, _, isArchive := t.ImageArchive(); t.Image != "" && !isArchive {
		if t.Resolved.ImageDigest, err = registry.Pin(ctx, t); err != nil {
			return &structs.FieldError{Path: []string{"image"}, Message: err.Error()}
		}
	}
	return nil
}
