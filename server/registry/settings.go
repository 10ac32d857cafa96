package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/muster-cluster/muster/internal/download"
)

// Settings are how an agent's operator has it reach registries.
type Settings struct{ mirrors, helpers []rule }

// rule gives a value to the repositories whose full names start with a prefix.
type rule struct{ prefix, value string }

func (r rule) covers(repository name.Repository) (rest string, ok bool) {
	return strings.CutPrefix(repository.Name()+"/", r.prefix+"/")
}

var (
	hostAndPath = regexp.MustCompile(`^[A-Za-z0-9\[][A-Za-z0-9\[\].:-]*(/[a-z0-9][a-z0-9._-]*)*$`)
	helperName  = regexp.MustCompile(`^[\w.-]+$`)
)

// parsePrefix reads HOST or HOST/PATH, and spells Docker Hub's host as an image's name does.
func parsePrefix(text string) (_ string, ok bool) {
	host, _, _ := strings.Cut(text, "/")
	registry, err := name.NewRegistry(host)
	isHost := strings.ContainsAny(host, ".:") || host == "localhost"
	return registry.Name() + text[len(host):], err == nil && isHost && hostAndPath.MatchString(text)
}

// AddMirror reads REGISTRY=MIRROR.
func (s *Settings) AddMirror(text string) error {
	left, right, _ := strings.Cut(text, "=")
	prefix, prefixOK := parsePrefix(left)
	mirror, mirrorOK := parsePrefix(right)
	if !prefixOK || !mirrorOK {
		return errors.New("write a registry and its mirror, each a host and perhaps a path, such as docker.io=mirror.example.com/hub")
	}
	s.mirrors = append(s.mirrors, rule{prefix, mirror})
	return nil
}

// AddHelper reads REGISTRY=HELPER.
func (s *Settings) AddHelper(text string) error {
	left, helper, _ := strings.Cut(text, "=")
	prefix, ok := parsePrefix(left)
	if !ok || !helperName.MatchString(helper) {
		return errors.New(`write a host, perhaps with a path, and what follows "docker-credential-" in its helper's name, such as registry.example.com=pass`)
	}
	program, err := exec.LookPath("docker-credential-" + helper)
	if err != nil {
		return fmt.Errorf("%w; install it in the agent's PATH", err)
	}
	s.helpers = append(s.helpers, rule{prefix, program})
	return nil
}

// helperOf returns the program with the longest prefix, or "".
func (s Settings) helperOf(repository name.Repository) string {
	var best rule
	for _, helper := range s.helpers {
		if _, ok := helper.covers(repository); ok && len(helper.prefix) > len(best.prefix) {
			best = helper
		}
	}
	return best.value
}

const helperTimeout = 20 * time.Second

// askHelper speaks the protocol of Docker's credential helpers. Its errors leave out the output, which submitters would see.
func askHelper(ctx context.Context, program, host string) (*authn.AuthConfig, error) {
	if host == name.DefaultRegistry {
		host = authn.DefaultAuthKey
	}
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	helper := exec.CommandContext(ctx, program, "get")
	helper.Stdin, helper.WaitDelay = strings.NewReader(host), time.Second
	output, err := helper.Output()
	var login struct{ Username, Secret string }
	switch {
	case err != nil && bytes.HasPrefix(output, []byte("credentials not found")):
		return &authn.AuthConfig{}, nil
	case err != nil: // a cloud's helper asks a service, which may be back soon
		return nil, &download.Temporary{Err: fmt.Errorf("`echo %s | %s get` fails: %w", host, program, err)}
	case json.Unmarshal(output, &login) != nil:
		return nil, fmt.Errorf("`echo %s | %s get` prints no login in JSON", host, program)
	case login.Username == "<token>":
		return &authn.AuthConfig{IdentityToken: login.Secret}, nil
	}
	return &authn.AuthConfig{Username: login.Username, Password: login.Secret}, nil
}
