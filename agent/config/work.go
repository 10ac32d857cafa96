package config

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/agent/node/device"
	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/structs"
)

// WorkSettings say whether and how the agent runs containers.
type WorkSettings struct {
	Work        *bool
	Capacity    structs.Resources
	Counted     map[string]int
	Devices     structs.Devices
	CDIDirs     []string
	PortRange   structs.PortRange
	MinFreeDisk structs.Bytes
	CacheSize   structs.Bytes
	// PublicAddress is where players reach the node, if not at the address that it advertises.
	PublicAddress string
	Confinement
	PrivateNetworks
}

func (c *Config) declareWork(fs *flag.FlagSet) {
	// Below the kernel's range for outgoing connections, and above Consul's for sidecars.
	c.PortRange = structs.PortRange{First: 22000, Last: 31999}
	fs.BoolFunc("work", "run containers (default true, except with -insecure, or with a key but no way to change user)", into(&c.Work, func(text string) (*bool, error) {
		on, err := strconv.ParseBool(text)
		return &on, err
	}))
	fs.Func("cpu", "the `cores` to offer (default all)", into(&c.Capacity.CPU, structs.ParseCPU))
	fs.Func("memory", "the `size` of memory to offer, such as 8GiB (default all)", into(&c.Capacity.Memory, structs.ParseBytes))
	fs.Func("port-range", fmt.Sprintf("the `ports` to give to containers (default %s)", c.PortRange), into(&c.PortRange, structs.ParsePortRange))
	fs.Func("public-address", "the `address` or host name at which players reach this node, which claims hand out", into(&c.PublicAddress, parsePublicAddress))
	fs.Func("resource", "a `NAME:COUNT` of things to offer, such as gpu:2; may be repeated", c.addCounted)
	fs.Func("device", "a `NAME:ID,ID` of devices to grant one by one, such as fpga:0,1 (default NVIDIA's GPUs, as gpu); may be repeated", c.addDevices)
	fs.Func("cdi-dir", "a `directory` of CDI specs, which give devices to images (default "+strings.Join(device.DefaultDirs, " and ")+"); may be repeated", appendTo(&c.CDIDirs))
	c.MinFreeDisk, c.CacheSize = 256*structs.MiB, 10<<10*structs.MiB
	fs.Func("cache-size", fmt.Sprintf("the `size` beyond which unused artifacts and layers are removed (default %s)", c.CacheSize), into(&c.CacheSize, structs.ParseBytes))
	fs.Func("min-free-disk", fmt.Sprintf("the `size` of free disk below which no new work is taken (default %s)", c.MinFreeDisk), into(&c.MinFreeDisk, structs.ParseBytes))
	fs.Func("registry-mirror", "a `REGISTRY=MIRROR` to ask first for images, such as docker.io=mirror.example.com; may be repeated", c.Registries.AddMirror)
	fs.Func("registry-helper", "a `REGISTRY=HELPER` whose login, from docker-credential-HELPER, any container may pull with; may be repeated", c.Registries.AddHelper)
	c.declareConfinement(fs)
	c.declareNetworks(fs)
}

var hostName = regexp.MustCompile(`^([A-Za-z0-9-]{1,63}\.)*[A-Za-z][A-Za-z0-9-]{0,62}$`)

func parsePublicAddress(text string) (string, error) {
	if address, err := netip.ParseAddr(text); hostName.MatchString(text) || err == nil && !address.IsUnspecified() {
		return text, nil
	}
	return "", errors.New("write an IP address or a host name with no port, such as 203.0.113.7")
}

func (w *WorkSettings) addCounted(text string) error {
	name, number, _ := strings.Cut(text, ":")
	count, err := strconv.Atoi(number)
	if err != nil || count < 1 {
		return errors.New("write a name and a count from 1 up, such as gpu:2")
	}
	if w.Counted == nil {
		w.Counted = map[string]int{}
	}
	w.Counted[name] = count
	return structs.ValidateMeta("resource", map[string]string{name: ""})
}

// addDevices takes "gpu:" for a node that is to offer none of those that it has.
func (w *WorkSettings) addDevices(text string) error {
	name, list, ok := strings.Cut(text, ":")
	if !ok {
		return errors.New("write a name and the IDs, such as gpu:0,1")
	} else if w.Devices == nil {
		w.Devices = structs.Devices{}
	}
	if w.Devices[name] = slices.Clip(w.Devices[name]); list != "" {
		w.Devices[name] = append(w.Devices[name], strings.Split(list, ",")...)
	}
	return w.Devices.Validate()
}

// countDevices adds them to the counted resources.
func (w *WorkSettings) countDevices() error {
	counted := map[string]int{}
	maps.Copy(counted, w.Counted)
	for _, name := range slices.Sorted(maps.Keys(w.Devices)) {
		if counted[name] > 0 {
			return fmt.Errorf("-resource and -device both offer %s; drop -resource, since the IDs give the count", name)
		}
		counted[name], w.Counted = len(w.Devices[name]), counted
	}
	if len(w.CDIDirs) == 0 {
		w.CDIDirs = device.DefaultDirs
	}
	return nil
}

func (c *Config) completeWork() (err error) {
	// A container that runs as the agent does could read its key.
	exposesKey := c.Keyed() && !isRoot()
	c.Work = cmp.Or(c.Work, new(keeper.Supported && !c.Insecure && !exposesKey))
	switch {
	case !*c.Work:
		return nil
	case !keeper.Supported:
		return errors.New("containers run only on Linux; drop -work")
	}
	c.Capacity.CPU = cmp.Or(c.Capacity.CPU, detectCPU())
	if c.Capacity.Memory == 0 {
		c.Capacity.Memory, err = detectMemory()
	}
	return cmp.Or(err, c.countDevices(), c.completeConfinement())
}

func detectCPU() structs.MilliCPU { return structs.MilliCPU(runtime.NumCPU()) * structs.Core }

func detectMemory() (structs.Bytes, error) {
	var kibibytes structs.Bytes
	info, err := os.ReadFile("/proc/meminfo")
	if err == nil {
		_, err = fmt.Sscanf(string(info), "MemTotal: %d kB", &kibibytes)
	}
	if err != nil {
		return 0, fmt.Errorf("find how much memory this machine has: %w; give -memory", err)
	}
	return kibibytes << 10, nil
}
