package disk

// Effects returns the kinds of loss in a state, each as it completes "a power cut can".
func Effects(s *State) (effects []string) {
	for _, e := range s.effects() {
		effects = append(effects, evidenceOf[e].can)
	}
	return effects
}

// Claims returns, for each kind of loss, whether ext4 and XFS are said to have shown it.
func Claims() (ext4, xfs map[string]bool) {
	ext4, xfs = map[string]bool{}, map[string]bool{}
	for _, evidence := range evidenceOf {
		ext4[evidence.can], xfs[evidence.can] = evidence.ext4, evidence.xfs
	}
	return ext4, xfs
}
