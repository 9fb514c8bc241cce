package config

import (
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
)

// A Host is where a broker is about to serve. Some defaults depend on it.
type Host struct {
	Procs              int64                  // as Cores() counts them
	Cores, MemoryBytes int64                  // its cgroup's limits, or 0
	OwnIP              func() (string, error) // at which its neighbours reach it
}

const (
	containerSetting = "container"
	containerDataDir = "/var/lib/weir"

	// A published port and the container's own are reached at different addresses, and a listener has only one to advertise.
	hostListener, hostPort       = "HOST", "9092"
	siblingListener, siblingPort = "CONTAINERS", "19092"
)

var errClosedContainer = errors.New("others can reach a container's ports: " +
	"give WEIR_SUPERUSER=NAME:PASSWORD to ask them for a login, or WEIR_INSECURE=true to let anyone in")

// addHostDefaults fills in what no source has given. host is nil for a command that serves nothing.
func (l *Loaded) addHostDefaults(host *Host) error {
	inContainer := l.value(containerSetting) == "true"
	if inContainer {
		l.addDefault("log.dirs", containerDataDir, containerSetting)
	}
	if host == nil {
		return nil
	}
	l.fitToLimits(host)
	if inContainer && !l.given("listeners") {
		return l.openContainer(host)
	}
	return nil
}

func (l *Loaded) value(name string) string {
	return layers{static: l.Values}.value(brokerKeys[name].setting)
}

func (l *Loaded) number(name string) (n int64) {
	assign(&n, l.value(name))
	return n
}

// given says that some source has a setting, under any of its names.
func (l *Loaded) given(name string) bool {
	return slices.ContainsFunc(brokerKeys[name].setting.brokerKeys(), func(k key) bool {
		_, ok := l.Values[k.name]
		return ok && l.origins[k.name] != defaultOrigin
	})
}

func (l *Loaded) addDefault(name, value, origin string) {
	if !l.given(name) {
		l.Values[name], l.origins[name] = value, origin
	}
}

// fitToLimits lowers the defaults that would not fit in the cgroup. It raises none.
func (l *Loaded) fitToLimits(host *Host) {
	if host.Cores > 0 && host.Cores < host.Procs {
		l.addDefault("num.network.threads", strconv.FormatInt(min(host.Cores, maxLoops), 10), "cgroup")
	}
	memory := host.MemoryBytes
	if memory == 0 {
		return
	}
	// No share is so small that the batches of a client on its defaults are refused.
	const leastBytes = 4 << 20
	atMost := func(name string, bytes int64) {
		if bytes = max(bytes, leastBytes); bytes < l.number(name) {
			l.addDefault(name, strconv.FormatInt(bytes, 10), "cgroup")
		}
	}
	for _, name := range []string{"socket.request.max.bytes", "fetch.max.bytes", "max.decompressed.batch.bytes", "log.cleaner.dedupe.buffer.size"} {
		atMost(name, memory/16)
	}
	atMost("queued.max.request.bytes", max(memory/8, l.number("socket.request.max.bytes")))
	atMost("queued.max.response.bytes", memory/8)
	// A buffer that doubles as it grows takes up to twice its final size, and decompression may have a quarter.
	if fit := max(memory/4/(2*l.number("max.decompressed.batch.bytes")), 1); fit < host.Procs {
		l.addDefault("max.concurrent.decompressions", strconv.FormatInt(fit, 10), "cgroup")
	}
}

// openContainer listens for the host and for other containers, with the security that the other settings provide for.
func (l *Loaded) openContainer(host *Host) error {
	protocol := Plaintext
	if l.value("ssl.keystore.location") != "" {
		protocol = "SSL"
	}
	switch {
	case l.value("superuser") != "" || l.value("superuser.file") != "":
		protocol = "SASL_" + protocol
	case l.value("insecure") != "true" && l.value("ssl.client.auth") != "required" && !l.given("listener.security.protocol.map"):
		return errClosedContainer
	}
	l.addDefault("listeners", hostListener+"://0.0.0.0:"+hostPort+","+siblingListener+"://0.0.0.0:"+siblingPort, containerSetting)
	l.addDefault("listener.security.protocol.map", hostListener+":"+protocol+","+siblingListener+":"+protocol, containerSetting)
	l.addDefault("inter.broker.listener.name", siblingListener, containerSetting)
	l.addDefault(httpSetting, strings.Replace(serveHTTP, "127.0.0.1", "0.0.0.0", 1), containerSetting)

	// One of the two addresses may be given without the other.
	const advertised = "advertised.listeners"
	l.addDefault(advertised, "", containerSetting)
	var items, named []string
	for _, item := range SplitList(l.value(advertised)) {
		name, address := cutName(item, hostListener)
		items, named = append(items, name+"://"+address), append(named, name)
	}
	if !slices.Contains(named, hostListener) {
		items = append(items, hostListener+"://127.0.0.1:"+hostPort)
	}
	if !slices.Contains(named, siblingListener) {
		// Its name would not do: on Docker's default network, containers cannot look each other up.
		ip, err := host.OwnIP()
		if err != nil {
			return err
		}
		items = append(items, siblingListener+"://"+net.JoinHostPort(ip, siblingPort))
	}
	l.Values[advertised] = strings.Join(items, ",")
	return nil
}
