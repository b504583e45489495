package mutation

var faults = []fault{}
