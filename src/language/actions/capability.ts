export const CAPABILITY = /^[a-z][a-z\d_-]{0,62}$/;
export const CAPABILITY_RULE = "use only a-z, 0-9, - and _ and start with a letter";

/** In a worker's list of capabilities, it stands for each one. */
export const EVERY_CAPABILITY = "*";
