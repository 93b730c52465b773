/*
 * The list of object stores: X(NAME, heading in the reference, form of a path). A new store is one line here, and a
 * folder that defines NAME_store, NAME_option_defs and NAME_options_doc. Local files take every path without a scheme.
 */
#pragma once

#define EACH_OBJECT_STORE(X) X(s3, "S3", "s3://bucket/prefix")

#define OR_STORE_FORM(name, heading, form) " or " form
/* For messages: the forms of all their paths, joined by "or". */
#define OBJECT_STORE_FORMS (&EACH_OBJECT_STORE(OR_STORE_FORM)[sizeof " or " - 1])
