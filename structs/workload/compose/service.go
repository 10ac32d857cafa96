package compose

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/muster-cluster/muster/structs"
)

// missingImage is no name of an image, so the file is refused until it has one. With none, command would run on the machine.
const missingImage = "<the image that build makes>"

// service is one of Compose's, and the fleet or job that it becomes.
type service struct {
	types.ServiceConfig
	*block
	all  *converter
	keys *key
	env  map[string]string
	// label is its name in muster, and hosts are its names under Compose.
	label string
	hosts []string
	// calls are the services that it seems to call, callers those that seem to call it, and calledOn the ports that they name.
	calls       []*service
	callers     []string
	calledOn    []int
	callsItself bool
	ports       []structs.Port
	portNotes   []string
	// covered has the paths that a mount, a volume or a file has taken.
	covered []string
}

func (s *service) write() error {
	s.block = &block{kind: "fleet", label: s.label, warnings: &s.all.warnings, prefix: s.Name + ": "}
	if s.isJob() {
		s.kind = "job"
	}
	if s.label != s.Name {
		s.warn("it is named %s, since a name must be a DNS label", s.label)
	}
	s.keys.take("profiles")
	if err := cmp.Or(s.writeOrder(), s.writeImage()); err != nil {
		return err
	}
	s.writeProcess()
	s.writeCount()
	s.writeLimits()
	s.writeNetwork()
	s.writeEnv()
	s.writeLabels()
	s.writeStorage()
	s.writeConfigs()
	if err := s.writeSecrets(); err != nil {
		return err
	}
	s.writeResolver()
	s.writeUpstreams()
	s.writePorts()
	if err := s.writeCheck(); err != nil {
		return err
	}
	s.paragraph()
	for _, name := range s.keys.left() {
		s.drop(name, reasons[name])
	}
	return nil
}

func (s *service) writeImage() error {
	image, isBuilt := s.all.options.Images[s.Name], s.keys.take("build")
	switch s.keys.take("image"); {
	case !isBuilt && image+s.Image == "":
		return errors.New("it has neither image nor build; add one")
	case !isBuilt:
	case image != "":
		s.drop("build", "muster builds nothing, so push the image yourself")
	case s.Image != "":
		s.drop("build", fmt.Sprintf("muster builds nothing, so push %s to a registry, or give -image %s=IMAGE", s.Image, s.Name))
	default:
		s.drop("build", fmt.Sprintf("the file is refused until this has an image; push one, and give -image %s=IMAGE", s.Name))
	}
	s.setText("image", cmp.Or(image, s.Image, missingImage))
	return nil
}

func (s *service) writeProcess() {
	s.keys.takeEach("entrypoint", "command", "user", "working_dir", "stop_signal", "stop_grace_period", "cap_add", "cap_drop")
	entrypoint := s.Entrypoint
	if entrypoint != nil && len(entrypoint) == 0 {
		entrypoint = []string{""}
	}
	if slices.Equal(entrypoint, []string{""}) && len(s.Command) == 0 {
		s.warn("an empty entrypoint removes the image's command too; give command")
	} else if s.Command != nil && len(s.Command)+len(entrypoint) == 0 {
		s.drop("command", "an empty one leaves the image's; give entrypoint to run that alone")
	}
	s.setList("entrypoint", structs.Each(entrypoint, s.all.withSecrets))
	s.setList("command", structs.Each(s.Command, s.all.withSecrets))
	s.setText("user", s.User)
	s.setText("workdir", s.WorkingDir)
	s.setText("stop_signal", s.StopSignal)
	if s.StopGracePeriod != nil {
		s.setDuration("grace", time.Duration(*s.StopGracePeriod))
	}
	if s.Init != nil && *s.Init { // every image has one
		s.keys.take("init")
	}

	// Docker adds after it drops, unless it adds all.
	isAll := func(name string) bool { return strings.EqualFold(name, "ALL") }
	drop := func(name string) string { return "-" + name }
	changes := append(structs.Each(s.CapDrop, drop), s.CapAdd...)
	if slices.ContainsFunc(s.CapAdd, isAll) {
		changes = append([]string{"ALL"}, structs.Each(slices.DeleteFunc(slices.Clone(s.CapDrop), isAll), drop)...)
	}
	if len(s.CapAdd) > 0 {
		s.warn("cap_add counts only in the container's user namespace, and gives no right over the network, devices or the kernel")
	}
	s.setList("capabilities", changes)
}

func (s *service) deploy() types.DeployConfig { return *cmp.Or(s.Deploy, &types.DeployConfig{}) }

func (s *service) writeCount() {
	mode := s.deploy().Mode
	if mode == "global" && !s.isJob() {
		s.keys.take("deploy", "mode")
		s.set("every_node", "true")
		return
	}
	if mode == "replicated" || mode == "replicated-job" {
		s.keys.take("deploy", "mode")
	}
	s.keys.take("scale")
	if s.keys.take("deploy", "replicas"); s.GetScale() != 1 {
		s.setNumber("count", s.GetScale())
	}
}

func (s *service) writeLimits() {
	resources := s.deploy().Resources
	limits, reserved := cmp.Or(resources.Limits, &types.Resource{}), cmp.Or(resources.Reservations, &types.Resource{})
	s.keys.takeEach("cpus", "mem_limit", "mem_reservation")
	s.keys.at("deploy", "resources", "limits").takeEach("cpus", "memory")
	s.keys.at("deploy", "resources", "reservations").takeEach("cpus", "memory")

	cores := func(n float32) string { return strconv.FormatFloat(float64(n), 'f', -1, 32) }
	cpu, cpuLimit := float32(reserved.NanoCPUs), cmp.Or(float32(limits.NanoCPUs), s.CPUS)
	if cpu == 0 && cpuLimit*float32(structs.Core) < float32(structs.DefaultCPU) {
		cpu = cpuLimit
	}
	if cpu != 0 {
		s.set("cpu", cores(cpu))
	}
	if cpuLimit != 0 {
		s.set("cpu_limit", cores(cpuLimit))
	}

	// A limit is reserved whole, so it covers Compose's reservation.
	memory, least := structs.Bytes(cmp.Or(limits.MemoryBytes, s.MemLimit)), structs.Bytes(cmp.Or(reserved.MemoryBytes, s.MemReservation))
	switch {
	case memory > 0:
		s.setText("memory", size(memory))
	case least > s.all.options.Memory:
		s.warn("its reservation of memory is now a limit too")
		s.setText("memory", size(least))
	default:
		s.all.unlimited = append(s.all.unlimited, s.Name)
		s.set("memory", quote(size(s.all.options.Memory))+" # it had no limit")
	}

	if pids := cmp.Or(limits.Pids, s.PidsLimit); pids >= structs.MinProcesses {
		s.keys.take("pids_limit")
		s.keys.take("deploy", "resources", "limits", "pids")
		s.setNumber("processes", int(pids))
	}
}

func (s *service) isOnHostNetwork() bool { return s.NetworkMode == "host" }

func (s *service) writeNetwork() {
	if s.isOnHostNetwork() || s.NetworkMode == "bridge" {
		s.keys.take("network_mode")
	}
	if s.isOnHostNetwork() {
		s.warn("on the machine's network, an image cannot listen on a port below 1024")
	} else if len(s.ports) == 0 {
		s.setText("network", "private")
	}
	// Every service is on the default network anyway.
	if slices.ContainsFunc(slices.Collect(maps.Keys(s.Networks)), func(name string) bool { return name != "default" }) {
		s.drop("networks", reasons["networks"])
	}
	s.keys.open("networks")
	for name := range s.Networks {
		s.keys.take("networks", name, "aliases")
	}
	if s.callsItself {
		s.warn("it seems to call its own name, which leads to it only once it is ready; until then it must call localhost")
	}
}

func (s *service) writeEnv() {
	s.keys.takeEach("environment", "env_file")
	plain, secret := map[string]string{}, map[string]string{}
	var sources []string
	texts := slices.Concat(s.Entrypoint, s.Command, s.healthTest())
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		if found := s.all.secretsIn(s.env[name]); len(found) == 1 && s.env[name] == placeholderOf(found[0]) {
			secret[name], sources = s.all.secretName(found[0]), append(sources, found[0])
		} else {
			plain[name], texts = s.all.withSecrets(s.env[name]), append(texts, s.env[name])
		}
	}
	for _, source := range s.all.secretsIn(texts...) {
		secret[variableOf(source)], sources = s.all.secretName(source), append(sources, source)
	}
	s.paragraph()
	s.setMap("env", plain)
	for _, source := range sources {
		s.askForSecret(source)
	}
	s.setMap("env_secret", secret)
}

func (s *service) writeLabels() {
	s.keys.take("labels")
	labels := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s.Labels)) {
		value := s.Labels[name]
		if len(labels) == structs.MaxMetaPairs || len(name) > structs.MaxMetaKeyBytes || len(value) > structs.MaxMetaValueBytes || strings.Map(visible, value) != value {
			s.drop("labels."+name, "labels are few, and each is one short line")
		} else {
			labels[name] = value
		}
	}
	if len(labels) > 0 {
		s.warn("labels are only notes; what reads them from Docker, as Traefik does, needs tags")
	}
	s.setMap("labels", labels)
}
