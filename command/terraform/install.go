package terraform

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/muster-cluster/muster/internal/atomicfile"
	"github.com/muster-cluster/muster/structs"
)

// askTimeout bounds a run of OpenTofu or Terraform.
const askTimeout = time.Minute

// Programs are those that run the plugins.
var Programs = []string{"tofu", "terraform"}

// Version is the provider's. It leaves off a suffix such as -dev, since only an exact constraint would select that.
func Version() string {
	version, _, _ := strings.Cut(strings.TrimPrefix(structs.Version, "v"), "-")
	return version
}

// DefaultHosts asks each of OpenTofu and Terraform that is on PATH for the host
// that it puts before a source without one, and returns those by program. That takes no network.
func DefaultHosts(ctx context.Context) (hosts map[string]string, _ error) {
	dir, err := os.MkdirTemp("", "muster-terraform-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	config := fmt.Appendf(nil, `{"terraform": {"required_providers": {"muster": {"source": %q}}}}`, Source)
	if err := os.WriteFile(filepath.Join(dir, "main.tf.json"), config, 0o600); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	hosts = map[string]string{}
	for _, program := range Programs {
		ask := exec.CommandContext(ctx, program, "providers")
		ask.Dir, ask.Env = dir, append(os.Environ(), "CHECKPOINT_DISABLE=1")
		answer, err := ask.CombinedOutput()
		if found := regexp.MustCompile(`([\w.:-]+)/` + Source).FindSubmatch(answer); found != nil {
			hosts[program] = string(found[1])
		} else if !errors.Is(err, exec.ErrNotFound) {
			return nil, fmt.Errorf("`%s providers` does not say where it looks for %s; name its default registry with -host. It says: %s", program, Source, answer)
		}
	}
	if len(hosts) == 0 {
		return nil, errors.New("neither tofu nor terraform is on PATH; add one, or name its default registry with -host")
	}
	return hosts, nil
}

// DefaultDir returns the directory in which plugins are found with no configuration.
func DefaultDir() (string, error) {
	if runtime.GOOS == "windows" {
		dir, err := os.UserConfigDir()
		return filepath.Join(dir, "terraform.d", "plugins"), err
	}
	home, err := os.UserHomeDir()
	dir := filepath.Join(home, ".terraform.d")
	// OpenTofu would stop looking in its own directory once this one exists. Terraform knows no other.
	_, missing := os.Stat(dir)
	_, noTerraform := exec.LookPath("terraform")
	if data := os.Getenv("XDG_DATA_HOME"); data != "" && missing != nil && noTerraform != nil {
		return filepath.Join(data, "opentofu", "plugins"), nil
	}
	return filepath.Join(dir, "plugins"), err
}

// Install copies a binary into dir as the provisioner, and as the provider from each host, and returns the paths.
// They are no links to it, since lock files hold the provider's hash, and an upgrade would change that.
func Install(binary, dir string, hosts []string) (paths []string, _ error) {
	suffix := ""
	if runtime.GOOS == "windows" {
		suffix = ".exe"
	}
	for _, host := range hosts {
		paths = append(paths, filepath.Join(dir, host, Source, Version(), runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-muster_v"+Version()+suffix))
	}
	paths = append(paths, filepath.Join(dir, "terraform-provisioner-muster"+suffix))
	for _, path := range paths {
		if err := copyProgram(binary, path); err != nil {
			return nil, fmt.Errorf("install %s: %w", path, err)
		}
	}
	return paths, nil
}

// copyProgram replaces a file in one step, so that a plugin that is running is not harmed.
func copyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(to, 0o755, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}
