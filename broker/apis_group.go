package broker

func groupAPIs() []api { return nil }
