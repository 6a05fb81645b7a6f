"""muster's side of the user's ansible-core. `controller` lists what muster may ask for."""
