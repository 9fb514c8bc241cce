package launch

// AddListener gives a broker that has not started a second listener, named after its protocol, and
// settings as key=value. Addr stays a plaintext listener, so under ACLs User:ANONYMOUS must be let in.
func (b *Broker) AddListener(protocol string, settings ...string) (addr string, err error) {
	if addr, err = FreeAddr(); err != nil {
		return "", err
	}
	b.listeners += "," + protocol + "://" + addr
	if b.isKafka {
		b.Argv = append(b.Argv, "--override", "listeners="+b.listeners,
			"--override", "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,"+protocol+":"+protocol)
	} else {
		b.Argv = append(b.Argv, "--listen", b.listeners)
	}
	b.Set(settings...)
	return addr, nil
}

// Set adds settings, as key=value, to the command line.
func (b *Broker) Set(settings ...string) {
	flag := "--set"
	if b.isKafka {
		flag = "--override"
	}
	for _, setting := range settings {
		b.Argv = append(b.Argv, flag, setting)
	}
}
