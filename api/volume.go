package api

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/muster-cluster/muster/structs"
)

// FullName is as in "db/0/data".
func (v VolumeStatus) FullName() string {
	return fmt.Sprintf("%s/%d/%s", v.Application, v.Index, v.Name)
}

// Volumes lists an application's volumes, or all if it is "", by name.
func (c *Client) Volumes(ctx context.Context, application string, q Query) ([]VolumeStatus, uint64, error) {
	values := q.values()
	if application != "" {
		values.Set("application", application)
	}
	return get[[]VolumeStatus](ctx, c, "/v1/volumes", values)
}

// volumePath takes a name as in "db", "db/0" or "db/0/data". Any other could lead to another route.
func volumePath(prefix, name string, inFull bool) (string, error) {
	parsed, err := structs.ParseVolumeName(name)
	if err == nil && inFull && parsed.Volume == "" {
		err = fmt.Errorf(`%q is not one volume; name it in full, as in "db/0/data"`, name)
	}
	if err != nil {
		return "", &Error{Code: Invalid, Message: err.Error()}
	}
	return prefix + parsed.String(), nil
}

func (c *Client) actOnVolume(ctx context.Context, method, prefix, name string, inFull bool, node string) error {
	path, err := volumePath(prefix, name, inFull)
	if err != nil {
		return err
	}
	query := url.Values{}
	if node != "" {
		query.Set("node", node)
	}
	return c.act(ctx, method, path, query)
}

// CreateVolume makes one that its application declares, such as "db/0/data", unless it exists. With node "", the leader picks.
func (c *Client) CreateVolume(ctx context.Context, name, node string) error {
	return c.actOnVolume(ctx, http.MethodPut, "/v1/volume/", name, true, node)
}

// MoveVolumes begins to move those of one index, such as "db/0". With node "", the leader picks.
func (c *Client) MoveVolumes(ctx context.Context, name, node string) error {
	return c.actOnVolume(ctx, http.MethodPut, "/v1/volume-move/", name, false, node)
}

// CancelMove undoes MoveVolumes, if the volumes have yet to be switched.
func (c *Client) CancelMove(ctx context.Context, name string) error {
	return c.actOnVolume(ctx, http.MethodDelete, "/v1/volume-move/", name, false, "")
}

// DeleteVolumes deletes those of an application, those of one index, or one, and returns them. Force is for
// one that is in use, or whose node is silent.
func (c *Client) DeleteVolumes(ctx context.Context, name string, force bool) ([]VolumeStatus, error) {
	path, err := volumePath("/v1/volume/", name, false)
	if err != nil {
		return nil, err
	}
	deleted, _, err := call[[]VolumeStatus](ctx, c, request{method: http.MethodDelete, path: path, query: forced(force)})
	return deleted, err
}

// ExportVolume writes a volume as a tar. It refuses one that is in use, unless live is set.
func (c *Client) ExportVolume(ctx context.Context, name string, live bool, to io.Writer) error {
	return c.transferVolume(ctx, name, transfer{Live: live}, Command{Stdout: to})
}

// ImportVolume fills an empty volume from a tar, which may be compressed. If it fails, the volume is empty still.
func (c *Client) ImportVolume(ctx context.Context, name string, from io.Reader) error {
	return c.transferVolume(ctx, name, transfer{Into: true}, Command{Stdin: from})
}

func (c *Client) transferVolume(ctx context.Context, name string, t transfer, streams Command) error {
	path, err := volumePath("/v1/volume/", name, true)
	if err != nil {
		return err
	}
	s := execSession{client: c, path: path + "/transfer/" + rand.Text()}
	if _, err := s.step(ctx, execStep{Transfer: &t}); err != nil { // its node may be making it just now
		return err
	}
	return s.finishTransfer(ctx, streams)
}
