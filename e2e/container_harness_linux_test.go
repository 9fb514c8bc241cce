//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/weir-mq/weir/internal/zktest"
)

// An image is what the Dockerfile's last stage says.
type image struct {
	env, entrypoint, cmd []string
	uid, gid             uint32
	binary               string   // where weir is
	owned, exposed       []string // the folders that its user may write to, and its ports
}

func readImage(t *testing.T) (im image) {
	t.Helper()
	_, stage, _ := strings.Cut(repositoryFile(t, "Dockerfile"), "\nFROM scratch\n")
	for line := range strings.Lines(stage) {
		instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		words := strings.Fields(rest)
		switch instruction {
		case "", "#", "VOLUME":
		case "COPY":
			if target := words[len(words)-1]; strings.Contains(rest, " /out/weir ") {
				im.binary = target
			} else if strings.Contains(rest, "--chown=") {
				im.owned = append(im.owned, target)
			}
		case "USER":
			_, err := fmt.Sscanf(rest, "%d:%d", &im.uid, &im.gid)
			check(t, err)
		case "ENV":
			im.env = append(im.env, words...)
		case "EXPOSE":
			im.exposed = words
		case "ENTRYPOINT":
			check(t, yaml.Unmarshal([]byte(rest), &im.entrypoint))
		case "CMD":
			check(t, yaml.Unmarshal([]byte(rest), &im.cmd))
		default:
			t.Fatalf("this test cannot follow the Dockerfile's %q", line)
		}
	}
	if im.uid == 0 || !slices.Contains(im.env, "PATH="+filepath.Dir(im.binary)) {
		t.Fatalf("the image must have a user other than root, and weir on its PATH: %+v", im)
	}
	return im
}

// A dock stands in for a Docker engine. Its containers are network namespaces on a bridge, each with a root folder
// that holds what the image does. As under Docker Desktop, the host reaches nothing but published ports.
type dock struct {
	t            *testing.T
	image        image
	host, bridge namespace
	names        string // the file that is each container's /etc/hosts
	containers   int
}

// newDock returns nil without root.
func newDock(t *testing.T) *dock {
	t.Helper()
	host, err := newNamespace(t)
	if errors.Is(err, syscall.EPERM) {
		_, _ = os.Stderr.WriteString("NOT RUN: " + t.Name() + " needs root, for network namespaces\n")
		return nil
	}
	check(t, err)
	released(t) // a first build needs the machine's network
	d := &dock{t: t, image: readImage(t), host: host, names: filepath.Join(t.TempDir(), "hosts")}
	d.bridge, err = newNamespace(t)
	check(t, errors.Join(err, os.WriteFile(d.names, nil, 0o644)))
	d.bridge.ip("link add docker0 up type bridge")
	d.bridge.ip("address add 172.17.0.1/16 dev docker0")
	return d
}

type container struct {
	namespace
	dock       *dock
	root, addr string
	env        []string
}

// create takes variables and published ports as docker run does. Others can look its name up, if it has one.
func (d *dock) create(name string, env, ports []string) *container {
	t := d.t
	t.Helper()
	n, err := newNamespace(t)
	check(t, err)
	d.containers++
	c := &container{n, d, t.TempDir(), fmt.Sprint("172.17.0.", d.containers+1), slices.Concat(d.image.env, env)}
	d.bridge.ip("link add veth%d up master docker0 type veth peer name eth0 netns %s", d.containers, n.path())
	c.ip("address add %s/16 dev eth0", c.addr)
	c.ip("link set eth0 up")

	for name, source := range map[string]string{d.image.binary: released(t), "etc/hosts": d.names} {
		check(t, os.Link(source, pathIn(t, c.root, name)))
	}
	check(t, os.WriteFile(pathIn(t, c.root, os.DevNull), nil, 0o644)) // an engine provides the device, which the broker only opens
	for _, folder := range d.image.owned {
		folder = pathIn(t, c.root, folder)
		check(t, errors.Join(os.Mkdir(folder, 0o755), os.Chown(folder, int(d.image.uid), int(d.image.gid))))
	}
	if name != "" {
		known, err := os.ReadFile(d.names)
		check(t, errors.Join(err, os.WriteFile(d.names, fmt.Appendln(known, c.addr, name), 0o644)))
	}
	for _, port := range ports {
		parts := strings.Split(port, ":")
		outer, inner := parts[len(parts)-2], parts[len(parts)-1]
		if !slices.Contains(d.image.exposed, inner) {
			t.Fatalf("the image does not expose the port of %s", port)
		}
		d.host.forward("127.0.0.1:"+outer, d.bridge, c.addr+":"+inner)
	}
	return c
}

// limit writes the files through which a container sees its cgroup. Nothing enforces them.
func (c *container) limit(cores float64, memoryBytes int) {
	for name, text := range map[string]string{
		"proc/self/cgroup":         "0::/\n",
		"proc/self/mountinfo":      "30 25 0:26 / /sys/fs/cgroup ro,nosuid - cgroup2 cgroup rw\n",
		"sys/fs/cgroup/cpu.max":    fmt.Sprintln(int(cores*100000), 100000),
		"sys/fs/cgroup/memory.max": fmt.Sprintln(memoryBytes),
	} {
		check(c.t, os.WriteFile(pathIn(c.t, c.root, name), []byte(text), 0o644))
	}
}

// command prepares a program of the image, to be started inside the namespace.
func (c *container) command(argv ...string) *exec.Cmd {
	im := &c.dock.image
	cmd := exec.CommandContext(bounded(c.t), filepath.Join(filepath.Dir(im.binary), argv[0]), argv[1:]...)
	cmd.Args[0], cmd.Env, cmd.Dir = argv[0], c.env, "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: c.root, Credential: &syscall.Credential{Uid: im.uid, Gid: im.gid}, Pdeathsig: syscall.SIGKILL}
	return cmd
}

// start runs the image's own command.
func (c *container) start() (p *child) {
	c.inside(func() { p = startChild(c.t, c.command(slices.Concat(c.dock.image.entrypoint, c.dock.image.cmd)...)) })
	return p
}

// await waits until a command succeeds in the container, which must stay up.
func (c *container) await(p *child, argv ...string) {
	c.t.Helper()
	p.await(fmt.Sprint(argv, " succeeds"), func() bool {
		return c.do(c.command(argv...).Run) == nil
	})
}

// A place runs weir with some input, and returns what it printed.
type place func(input string, args ...string) string

func (c *container) weir(input string, args ...string) string {
	c.t.Helper()
	var output []byte
	c.inside(func() {
		output, _ = run(c.t, c.command(slices.Concat(c.dock.image.entrypoint, args)...), []byte(input))
	})
	return string(output)
}

// onHost is a place with the given variables.
func (d *dock) onHost(env ...string) place {
	return func(input string, args ...string) string {
		d.t.Helper()
		var output []byte
		cmd := command(d.t, released(d.t), args...)
		cmd.Env = env
		d.host.inside(func() { output, _ = run(d.t, cmd, []byte(input)) })
		return string(output)
	}
}

// standInForZooKeepersImage runs the machine's ZooKeeper in the container's network.
func standInForZooKeepersImage(c *container) {
	jars, err := zktest.ClassPath()
	check(c.t, err)
	cmd := command(c.t, "java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-Dzookeeper.admin.enableServer=false", "-Dzookeeper.jmx.log4j.disable=true",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", jars, "org.apache.zookeeper.server.ZooKeeperServerMain", "2181", c.t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	var p *child
	c.inside(func() { p = startChild(c.t, cmd) })
	p.await("ZooKeeper serves", func() bool {
		conn, err := c.dial("127.0.0.1:2181")
		if err != nil {
			return false
		}
		defer func() { _ = conn.Close() }()
		check(c.t, conn.SetDeadline(time.Now().Add(time.Second)))
		_, _ = conn.Write([]byte("srvr")) // what zkServer.sh status asks
		status, _ := io.ReadAll(conn)
		return strings.Contains(string(status), "Mode: ")
	})
}
