package broker

func clusterAPIs() []api { return nil }
