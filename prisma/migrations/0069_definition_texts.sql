-- The file of each definition as it was last accepted, from which the console's "Try it" starts.
CREATE TABLE definition_texts (
  id   text PRIMARY KEY,
  text text NOT NULL
);
