// Package image brings OCI images into a node's store, each layer unpacked by
// itself so that images share it.
package image

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/muster-cluster/muster/agent/node/content"
	"github.com/muster-cluster/muster/agent/node/content/unpack"
	"github.com/muster-cluster/muster/agent/node/hostpath"
	"github.com/muster-cluster/muster/server/registry"
	"github.com/muster-cluster/muster/structs"
)

// The names in an image's entry in the store, and in a layer's.
const (
	configName, parentsName = "config.json", "parents"
	filesName, impliedName  = "files", "implied"
)

const (
	// maxLayers is as many as Docker builds, and fit in a mount's options.
	maxLayers = 128
	// layersAtOnce leaves room in the store for the downloads of other containers.
	layersAtOnce = 3
)

// Image is ready to run for as long as its holder is not released.
type Image struct {
	Config v1.Config
	// Layers lists their directories from the top down, and Keys the entries of the store that they are in.
	Layers, Keys []string
}

// Puller gets images for one container.
type Puller struct {
	Store      *content.Store
	Registries registry.Settings
	// Roots are where archives may be.
	Roots structs.PathAccess
	// Login returns what the template's ImageAuthKV holds by now.
	Login    func() structs.Login
	Progress *content.Progress
}

// Pull returns the template's image. It asks a registry only for what the store lacks.
func (p Puller) Pull(ctx context.Context, holder string, t *structs.Template) (image *Image, err error) {
	ctx, cancel := context.WithTimeout(ctx, content.FillTimeout)
	defer cancel()
	if path, id, ok := t.ImageArchive(); ok {
		image, err = p.fromArchive(ctx, holder, path, id)
	} else {
		image, err = p.fromRegistry(ctx, holder, t)
	}
	if err != nil {
		return nil, fmt.Errorf("image %s: %w", t.Image, err)
	}
	return image, nil
}

// source is where an image's parts come from.
type source interface {
	config(ctx context.Context) ([]byte, error)
	// size is that of a layer's download, or 0.
	size(ctx context.Context, index int) (int64, error)
	// layer opens one, which may be compressed. If origin is not empty, it names these very bytes at a host.
	layer(ctx context.Context, index int) (_ io.ReadCloser, origin string, _ error)
	// locate returns the origin that layer would, if it can without the download.
	locate(ctx context.Context, index int) (origin string, _ error)
}

func (p Puller) fromRegistry(ctx context.Context, holder string, t *structs.Template) (*Image, error) {
	repository, err := p.Registries.Open(t, p.Login)
	if err != nil {
		return nil, err
	}
	// The submitter had the right to read the login's key, whose value changes too often to be used here.
	key := content.Key("image", repository.Access(), t.Resolved.ImageDigest, t.ImageLoginName())
	return p.assemble(ctx, holder, key, repository.Host(), &remote{Repository: repository, digest: t.Resolved.ImageDigest})
}

func (p Puller) fromArchive(ctx context.Context, holder, path, id string) (*Image, error) {
	file, err := hostpath.OpenRegular(p.Roots, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	from, err := archive{file}.source()
	if err != nil {
		return nil, err
	}
	found := digestOf(from.configuration)
	if id != "" && found != id {
		return nil, fmt.Errorf("its image ID is %s, not %s", found, id)
	}
	version := fmt.Sprint(info.Size(), info.ModTime().UnixNano())
	return p.assemble(ctx, holder, content.Key("archive", append([]string{path, version, found}, p.Roots.Closed...)...), "", from)
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// assemble makes the image's own entry last. That it is there shows that the source has, or had, every layer.
func (p Puller) assemble(ctx context.Context, holder, key, host string, from source) (*Image, error) {
	unlock, err := p.Store.Lock(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("wait for another container's download of it: %w", err)
	}
	defer unlock()
	p.Progress.Begin("fetching its image")
	pull := &pull{Puller: p, holder: holder, host: host, from: from, proven: p.Store.Has(holder, key)}
	raw, err := pull.config(ctx, key)
	if err != nil {
		return nil, err
	}
	config, err := parseConfig(raw)
	if err != nil {
		return nil, err
	}
	layers, err := pull.layers(ctx, config.RootFS.DiffIDs)
	if err != nil {
		return nil, err
	}
	dir, err := p.Store.Get(ctx, holder, key, "", func(ctx context.Context, dir string) error {
		return cmp.Or(os.WriteFile(filepath.Join(dir, configName), raw, 0o600), writeParents(ctx, layers, filepath.Join(dir, parentsName)))
	})
	if err != nil {
		return nil, err
	}
	image := &Image{Config: config.Config, Keys: []string{key}}
	if _, err := os.Stat(filepath.Join(dir, parentsName)); err == nil {
		image.Layers = []string{filepath.Join(dir, parentsName)}
	}
	for _, l := range layers {
		image.Layers, image.Keys = append(image.Layers, filepath.Join(l.dir, filesName)), append(image.Keys, l.key)
	}
	return image, nil
}

func parseConfig(raw []byte) (*v1.ConfigFile, error) {
	switch config, err := v1.ParseConfigFile(bytes.NewReader(raw)); {
	case err != nil:
		return nil, fmt.Errorf("read its configuration: %w", err)
	case cmp.Or(config.OS, "linux") != "linux" || cmp.Or(config.Architecture, runtime.GOARCH) != runtime.GOARCH:
		return nil, fmt.Errorf("it is built for %s/%s, and the node is linux/%s", config.OS, config.Architecture, runtime.GOARCH)
	case len(config.RootFS.DiffIDs) == 0 || len(config.RootFS.DiffIDs) > maxLayers:
		return nil, fmt.Errorf("it has %d layers, which is outside 1 to %d", len(config.RootFS.DiffIDs), maxLayers)
	default:
		return config, nil
	}
}

func writeParents(ctx context.Context, layers []*layer, dir string) error {
	stack := make([]unpack.Unpacked, len(layers))
	for i, l := range layers {
		stack[i].Dir = filepath.Join(l.dir, filesName)
		implied, err := os.ReadFile(filepath.Join(l.dir, impliedName))
		if err != nil {
			return err
		}
		stack[i].Implied = strings.FieldsFunc(string(implied), func(r rune) bool { return r == 0 })
	}
	return unpack.Parents(ctx, stack, dir)
}
