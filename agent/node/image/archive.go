package image

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"runtime"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/muster-cluster/muster/server/registry"
)

const (
	maxDocumentBytes = registry.MaxDocumentBytes
	// maxHops bounds a chain of links, or of indexes.
	maxHops = 4
)

var errMissingLayer = errors.New("the manifest does not list it")

// archive is a tar that `docker save` wrote, or one of an OCI layout.
type archive struct{ file io.ReaderAt }

// saved is the source of an image in an archive.
type saved struct {
	archive
	configuration []byte
	layers        []string
}

func (a archive) source() (saved, error) {
	config, layers, err := a.dockerManifest()
	if errors.Is(err, fs.ErrNotExist) {
		config, layers, err = a.layoutManifest()
	}
	if err != nil {
		return saved{}, fmt.Errorf("read it as an uncompressed archive of one image: %w", err)
	}
	return saved{a, config, layers}, nil
}

func (s saved) config(context.Context) ([]byte, error)    { return s.configuration, nil }
func (saved) size(context.Context, int) (int64, error)    { return 0, nil }
func (saved) locate(context.Context, int) (string, error) { return "", nil }

func (s saved) layer(_ context.Context, index int) (io.ReadCloser, string, error) {
	if index >= len(s.layers) {
		return nil, "", errMissingLayer
	}
	layer, err := s.open(s.layers[index], maxHops)
	return io.NopCloser(layer), "", err
}

func (a archive) dockerManifest() (config []byte, layers []string, err error) {
	var images []struct {
		Config string
		Layers []string
	}
	if err := decode(a, "manifest.json", &images); err != nil {
		return nil, nil, err
	}
	if len(images) != 1 {
		return nil, nil, fmt.Errorf("it has %d", len(images))
	}
	config, err = a.read(images[0].Config)
	return config, images[0].Layers, err
}

func (a archive) layoutManifest() (config []byte, layers []string, err error) {
	blob := func(d v1.Descriptor) string { return path.Join("blobs", d.Digest.Algorithm, d.Digest.Hex) }
	name := "index.json"
	for range maxHops {
		// An index has manifests, and a manifest the other two.
		var document struct {
			Manifests, Layers []v1.Descriptor
			Config            *v1.Descriptor
		}
		if err := decode(a, name, &document); err != nil {
			return nil, nil, err
		}
		if document.Config != nil {
			for _, layer := range document.Layers {
				layers = append(layers, blob(layer))
			}
			config, err = a.read(blob(*document.Config))
			if err == nil && digestOf(config) != document.Config.Digest.String() {
				err = fmt.Errorf("its configuration has digest %s, not %s", digestOf(config), document.Config.Digest)
			}
			return config, layers, err
		}
		fitting := slices.DeleteFunc(document.Manifests, func(d v1.Descriptor) bool { return !registry.FitsMachine(d) })
		if len(fitting) != 1 {
			return nil, nil, fmt.Errorf("it has %d for linux/%s", len(fitting), runtime.GOARCH)
		}
		name = blob(fitting[0])
	}
	return nil, nil, errors.New("its indexes lead to no manifest")
}

func decode[T any](a archive, name string, into *T) error {
	data, err := a.read(name)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func (a archive) read(name string) ([]byte, error) {
	entry, err := a.open(name, maxHops)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(entry, maxDocumentBytes))
}

// open follows links, by which Docker saves a layer only once.
func (a archive) open(name string, hops int) (io.Reader, error) {
	for entries := tar.NewReader(io.NewSectionReader(a.file, 0, math.MaxInt64)); ; {
		switch header, err := entries.Next(); {
		case errors.Is(err, io.EOF):
			return nil, &fs.PathError{Op: "find", Path: name, Err: fs.ErrNotExist}
		case err != nil:
			return nil, err
		case path.Clean(header.Name) != path.Clean(name):
		case header.Typeflag == tar.TypeSymlink && hops > 0:
			return a.open(path.Join(path.Dir(name), header.Linkname), hops-1)
		default:
			return entries, nil
		}
	}
}
