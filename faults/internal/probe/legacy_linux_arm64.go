package probe

// legacy is nil, since arm64 has only the *at forms.
var legacy *legacyCalls
