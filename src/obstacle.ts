/** Why a server that is there cannot do its work. `/readyz` shows the message to anyone, so it quotes nothing. */
export class Obstacle extends Error {}
